package storetest

import (
	"fmt"
	"time"

	"troupe/internal/store"
)

var wakeTests = map[string]func(*Fixture){
	"DueComesEarliestFirst":    dueComesEarliestFirst,
	"WaitingComesOldestFirst":  waitingComesOldestFirst,
	"QueuesDrainInsideTheLoop": queuesDrainInsideTheLoop,
}

// At is a time so many seconds after [Root]'s CreatedAt.
func At(seconds int) time.Time { return time.Unix(1_700_000_000+int64(seconds), 0).UTC() }

// DueBy returns the sessions that are due at a time.
func (f *Fixture) DueBy(until time.Time) []string {
	f.T.Helper()
	return ids(drain(f, f.Due(f.T.Context(), until)))
}

// Sleep commits a session's time to wake, and no event.
func (f *Fixture) Sleep(id string, until time.Time) {
	f.T.Helper()
	f.Commit(store.Commit{Key: Key(id), Epoch: 1, After: 1, WakeAt: until})
}

func (f *Fixture) nextWake(after time.Time) time.Time {
	f.T.Helper()
	next, err := f.NextWake(f.T.Context(), after)
	f.NoError(err)
	return next
}

func (f *Fixture) waits() map[string]int {
	f.T.Helper()
	waits, err := f.Waits(f.T.Context())
	f.NoError(err)
	return waits
}

func dueComesEarliestFirst(f *Fixture) {
	f.Zero(f.nextWake(time.Time{}))
	theirs := Root("theirs")
	theirs.Key.Tenant, theirs.WakeAt = "other", At(20).Add(time.Microsecond+time.Nanosecond)
	f.Make(Root("a"), Root("b"), Child("child", "a", "a"), Root("never"), theirs)
	f.Sleep("a", At(30))
	f.Sleep("child", At(20))
	f.Sleep("b", At(20))
	f.Refuse(store.Commit{Key: Key("never"), Epoch: 1, After: 9, WakeAt: At(1)}, store.ErrFenced)
	f.Refuse(store.Commit{Key: Key("never"), Epoch: 1, After: 1, WakeAt: time.Unix(-1, 0)}, store.ErrInvalid)
	f.Reopen()

	f.Equal(At(30), f.HeadOf("a").WakeAt)
	f.Empty(f.DueBy(At(19)))
	f.Equal([]string{"b", "child"}, f.DueBy(At(20)))
	f.Equal([]string{"b", "child", "theirs", "a"}, f.DueBy(At(99)))
	f.Equal(At(20), f.nextWake(time.Time{}))
	f.Equal(At(20).Add(time.Microsecond), f.nextWake(At(20)))
	f.Zero(f.nextWake(At(30)))
	f.Empty(drain(f, f.Unfinished(f.T.Context())))

	f.Sleep("b", At(40))
	f.Sleep("never", At(5))
	f.Drop("a")
	f.Equal([]string{"never", "theirs", "b"}, f.DueBy(At(99)))
	f.Commit(Next("b", 1, 1))
	f.Zero(f.HeadOf("b").WakeAt)
	f.Equal([]string{"never", "theirs"}, f.DueBy(At(99)))
}

func waitingComesOldestFirst(f *Fixture) {
	wait := func(id, key string, at int) {
		f.Commit(store.Commit{Key: Key(id), Epoch: 1, After: 1, Activity: store.Parked, WaitsFor: key, UpdatedAt: At(at)})
	}
	waiting := func(key string) []string { return ids(drain(f, f.Waiting(f.T.Context(), key))) }
	theirs := Root("theirs")
	theirs.Key.Tenant, theirs.WaitsFor = "other", "model/a"
	f.Make(Root("a"), Root("b"), Root("c"), Child("child", "c", "c"), theirs)
	wait("b", "model/a", 1)
	wait("child", "model/a", 2)
	wait("a", "model/a", 3)
	wait("c", "model/ab", 4)
	wait("b", "model/a", 5)
	f.Refuse(store.Commit{Key: Key("a"), Epoch: 1, After: 9, WaitsFor: "model/b"}, store.ErrFenced)
	f.Reopen()
	f.Equal([]string{"theirs", "b", "child", "a"}, waiting("model/a"))
	f.Equal(At(1), f.HeadOf("b").WaitingSince)
	f.Equal(map[string]int{"model/a": 4, "model/ab": 1}, f.waits())

	wait("b", "model/ab", 6)
	f.Equal([]string{"c", "b"}, waiting("model/ab"))
	wait("b", "", 7)
	f.Zero(f.HeadOf("b").WaitingSince)
	f.Drop("c")
	f.Equal([]string{"theirs", "a"}, waiting("model/a"))
	f.Empty(waiting(""))
	f.Equal(map[string]int{"model/a": 2}, f.waits())
}

func queuesDrainInsideTheLoop(f *Fixture) {
	const sessions = 600
	ctx := f.T.Context()
	f.concurrently(sessions, func(i int) error {
		c := Root(fmt.Sprint(i))
		c.WakeAt, c.WaitsFor, c.UpdatedAt = At(i%2), "key", At(i%2)
		return f.Create(ctx, c)
	})
	f.Equal(map[string]int{"key": sessions}, f.waits())
	order := f.DueBy(At(1))
	f.Len(order, sessions)
	var seen []string
	for head, err := range f.Waiting(ctx, "key") {
		f.NoError(err)
		if seen = append(seen, head.Key.ID); len(seen)%10 == 0 {
			f.Commit(Next(head.Key.ID, 1, 1))
		}
	}
	f.Equal(order, seen)
	f.Len(f.DueBy(At(1)), sessions*9/10)
	f.Equal(map[string]int{"key": sessions * 9 / 10}, f.waits())
}
