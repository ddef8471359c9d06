package badger

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
)

// A queue is the prefix of keys that go on with a time, and are taken from the
// front: the wake table, and each key's part of the wait table.
//
// Every entry that is taken leaves a tombstone there, which a scan must step over
// until compaction removes it. So each queue has a floor, a stored time below which
// it has no entry. Scans start at the floor, and the upkeep raises it.
type queue string

const wakeQueue queue = queue(wakeTable)

func waitQueue(key string) queue { return queue(table(waitTable).Text(key)) }

func (q queue) floorKey() []byte { return append(table(floorTable), q...) }

// key is a session's entry in the queue.
func (q queue) key(at time.Time, h *head) []byte {
	return codec.Writer(q).Fixed(ordered(codec.Micros(at))).Fixed(h.Ordinal).Text(h.Key.Tenant)
}

// queued is an entry of a queue, taken apart.
type queued struct {
	micros int64
	tenant string
	kv.Entry
}

// scan yields the entries from a place on, which is empty or what follows q in a key.
func (q queue) scan(view *kv.View, from []byte) iter.Seq2[queued, error] {
	return func(yield func(queued, error) bool) {
		floor, err := q.floor(view)
		if err != nil {
			yield(queued{}, err)
			return
		}
		start := max(string(from), string(codec.Writer{}.Fixed(ordered(floor))))
		for entry, err := range view.Scan([]byte(q), []byte(start)) {
			if err != nil {
				yield(queued{}, err)
				return
			}
			r := codec.Read(entry.Key[len(q):])
			micros, _, tenant := unordered(r.Fixed()), r.Fixed(), r.Text()
			if !yield(queued{micros, tenant, entry}, r.Err()) {
				return
			}
		}
	}
}

func (q queue) floor(from source) (int64, error) { return getNumber(from, q.floorKey()) }

// first returns the time of the first entry from a place on, or math.MaxInt64.
func (q queue) first(ctx context.Context, s *Store, from []byte) (int64, error) {
	return read(ctx, s, func(view *kv.View) (int64, error) {
		for entry, err := range q.scan(view, from) {
			return entry.micros, err
		}
		return math.MaxInt64, nil
	})
}

// requeue keeps the floors and the counts of waits in step with a head's keys.
func (s *Store) requeue(tx *kv.Tx, was, now *head) (err error) {
	if !was.WakeAt.Equal(now.WakeAt) {
		if !was.WakeAt.IsZero() {
			s.touch(wakeQueue, math.MaxInt64)
		}
		if !now.WakeAt.IsZero() {
			err = s.enter(tx, wakeQueue, now.WakeAt)
		}
	}
	if was.WaitsFor == now.WaitsFor {
		return err
	}
	if was.WaitsFor != "" {
		s.touch(waitQueue(was.WaitsFor), math.MaxInt64)
		err = errors.Join(err, countWait(tx, was.WaitsFor, -1))
	}
	if now.WaitsFor != "" {
		err = errors.Join(err, s.enter(tx, waitQueue(now.WaitsFor), now.WaitingSince), countWait(tx, now.WaitsFor, 1))
	}
	return err
}

// enter lowers a queue's floor, if need be, for a new entry.
func (s *Store) enter(tx *kv.Tx, q queue, at time.Time) error {
	micros := codec.Micros(at)
	s.touch(q, micros)
	floor, err := q.floor(tx)
	if err == nil && micros < floor {
		tx.SetHot(q.floorKey(), number(micros))
	}
	return err
}

// touch notes that a queue has changed, and the earliest time that it has gained.
func (s *Store) touch(q queue, gained int64) {
	if earlier, found := s.touched[q]; !found || gained < earlier {
		s.touched[q] = gained
	}
	s.anyTouched.Store(true)
}

// raiseFloors looks for each changed queue's first entry off the commit loop, since
// that may mean many tombstones, and allows for what was added meanwhile.
func (s *Store) raiseFloors(ctx context.Context) error {
	if !s.anyTouched.Swap(false) {
		return nil
	}
	floors := map[queue]int64{}
	err := s.write(ctx, upkeep, func(*kv.Tx) error {
		floors, s.touched = s.touched, floors
		return nil
	})
	if err != nil {
		return err
	}
	for q := range floors {
		if floors[q], err = q.first(ctx, s, nil); err != nil {
			return err
		}
	}
	return s.write(ctx, upkeep, func(tx *kv.Tx) error {
		for q, floor := range floors {
			if gained, found := s.touched[q]; found {
				floor = min(floor, gained)
			}
			tx.SetHot(q.floorKey(), number(floor))
		}
		return nil
	})
}

func countWait(tx *kv.Tx, key string, delta int64) error {
	count, err := addNumber(tx, waitCountKey(key), delta)
	if count == 0 {
		tx.Delete(waitCountKey(key))
	}
	return err
}

// Due implements [store.Wakes].
func (s *Store) Due(ctx context.Context, until time.Time) iter.Seq2[store.Head, error] {
	return s.walkQueue(ctx, wakeQueue, codec.Micros(until))
}

// Waiting implements [store.Wakes].
func (s *Store) Waiting(ctx context.Context, key string) iter.Seq2[store.Head, error] {
	return s.walkQueue(ctx, waitQueue(key), math.MaxInt64)
}

// walkQueue yields the sessions up to a time, each page from the latest state.
func (s *Store) walkQueue(ctx context.Context, q queue, until int64) iter.Seq2[store.Head, error] {
	const pageSize = 30
	return store.Paged(func(from *[]byte) ([]store.Head, bool, error) {
		heads, err := read(ctx, s, func(view *kv.View) (heads []store.Head, err error) {
			for entry, err := range q.scan(view, *from) {
				if err != nil || entry.micros > until || len(heads) == pageSize {
					return heads, err
				}
				h, err := indexedHead(view, entry.tenant, entry.Entry)
				if isDamage(err) {
					// One session's damage must not keep those behind it waiting.
					continue
				}
				if err != nil {
					return nil, err
				}
				heads, *from = append(heads, h), successor(entry.Key, len(q))
			}
			return heads, nil
		})
		return heads, len(heads) == pageSize, err
	})
}

// NextWake implements [store.Wakes].
func (s *Store) NextWake(ctx context.Context, after time.Time) (time.Time, error) {
	micros, err := wakeQueue.first(ctx, s, codec.Writer{}.Fixed(ordered(codec.Micros(after)+1)))
	if err != nil || micros == math.MaxInt64 {
		return time.Time{}, err
	}
	return codec.Time(micros), nil
}

// Waits implements [store.Wakes].
func (s *Store) Waits(ctx context.Context) (map[string]int, error) {
	return read(ctx, s, func(view *kv.View) (map[string]int, error) { return numbersByName[int](view, waitCountTable) })
}
