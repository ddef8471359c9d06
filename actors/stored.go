package actors

import (
	"context"
	"fmt"
	"iter"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	// pageBytes is how much of a log is in memory at once while it is read through.
	pageBytes = 1 << 20
	// A log below minSnapshotGap is as quick to replay as a snapshot is to read.
	minSnapshotGap = 16 << 10
	maxSnapshot    = 24 << 20
)

type snapshot struct {
	Version int
	State   *session.State
}

// snapshots decides when to take one: when the log has grown by as much as the
// last one took. So they add a constant share to what is written, and waking
// reads about twice the state, however long the log is.
type snapshots struct {
	size, since int
}

var compactionEnded = messages.TypeOf(&messages.CompactionEnded{})

func (s *snapshots) logged(record messages.Record) {
	s.since += len(record.JSON)
	if record.Type == compactionEnded {
		s.size = 0
	}
}

func (s *snapshots) take(state *session.State) ([]byte, error) {
	if s.since < max(s.size, minSnapshotGap) {
		return nil, nil
	}
	encoded, err := messages.Marshal(snapshot{session.SnapshotVersion, state})
	if *s = (snapshots{size: len(encoded)}); len(encoded) > maxSnapshot {
		return nil, err
	}
	return encoded, err
}

// describe fills in what a commit says of the state that it leads to.
func describe(commit *store.Commit, state *session.State, snapshots *snapshots) (summary messages.Session, err error) {
	summary = state.Summary()
	commit.Activity = ActivityOf(state)
	if commit.Summary, err = messages.Marshal(&summary); err == nil {
		commit.Snapshot, err = snapshots.take(state)
	}
	return summary, err
}

// ActivityOf returns what the store's index should say of a state.
func ActivityOf(state *session.State) store.Activity {
	switch {
	case state.Unfinished():
		return store.Unfinished
	case state.Status() != messages.Idle:
		return store.Parked
	default:
		return store.Resting
	}
}

// SummaryOf decodes the session that a head describes. It has no inbox.
func SummaryOf(head store.Head) (messages.Session, error) {
	var summary messages.Session
	err := messages.Unmarshal(head.Summary, &summary)
	return summary, err
}

// stored is a session as the store has it.
type stored struct {
	state     session.State
	epoch     uint64
	snapshots snapshots
}

// read folds the events since the last snapshot. It writes nothing.
func (d *Directory) read(ctx context.Context, key messages.Key) (*stored, error) {
	encoded, err := d.Store.Snapshot(ctx, key)
	if err != nil {
		return nil, err
	}
	head, err := d.Store.Head(ctx, key)
	if err != nil {
		return nil, err
	}
	s := &stored{epoch: head.Epoch, snapshots: snapshots{size: len(encoded)}}
	from := snapshot{State: &s.state}
	if encoded == nil || messages.Unmarshal(encoded, &from) != nil || from.Version != session.SnapshotVersion {
		// A snapshot is only a short cut.
		s.state, s.snapshots = session.State{}, snapshots{}
	}
	for page, err := range Pages(ctx, d.Store, key, s.state.Seq, head.Seq) {
		if err == nil {
			err = s.fold(page, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// fold applies records and, unless cited is nil, adds up what they cite.
func (s *stored) fold(records []messages.Record, cited *citations) error {
	for _, record := range records {
		event, err := record.Event()
		if err != nil {
			return err
		}
		s.state.Apply(event)
		s.snapshots.logged(record)
		if cited != nil {
			cited.add(event.Data)
		}
	}
	return nil
}

// Peek returns a session with its inbox, from the store and without waking it.
func (d *Directory) Peek(ctx context.Context, key messages.Key) (messages.Session, error) {
	s, err := d.read(ctx, key)
	if err != nil {
		return messages.Session{}, err
	}
	return s.state.View(), nil
}

// Pages yields the events with after < seq <= through, a page at a time, and
// never with a gap. It ends at the first error.
func Pages(ctx context.Context, from store.Store, key messages.Key, after, through uint64) iter.Seq2[[]messages.Record, error] {
	return func(yield func([]messages.Record, error) bool) {
		for after < through {
			page, err := readPage(ctx, from, key, after, through)
			if !yield(page, err) || err != nil {
				return
			}
			after += uint64(len(page))
		}
	}
}

func readPage(ctx context.Context, from store.Store, key messages.Key, after, through uint64) ([]messages.Record, error) {
	page, err := from.Events(ctx, key, after, through, pageBytes)
	if err != nil {
		return nil, err
	}
	if len(page) > 0 && page[len(page)-1].Seq == after+uint64(len(page)) {
		return page, nil
	}
	// A deleted session's events go while they are being read.
	if _, err := from.Head(ctx, key); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("the log of %s has a gap after event %d", key.ID, after)
}
