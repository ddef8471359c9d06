package badger

import (
	"context"
	"errors"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/disk"
	"troupe/internal/store/badger/kv"
)

// write is one member of a group commit.
type write struct {
	// tenant names the line in which it waits. The store's own writes, and those that are always small, share one.
	tenant string
	// size is about how many bytes it adds. It is upkeep for a write that frees
	// space, and so may use the reserve.
	size int
	// urgent may use most of the reserve.
	urgent bool
	// apply decides and writes. It may be run again after an error.
	apply func(*kv.Tx) error
	// alone takes the place of apply, for work on the database between commits.
	// Its size is what it may rewrite.
	alone func() error
	done  func(error)
	err   error
}

const upkeep = 0

func (s *Store) submit(w *write) {
	if !s.queue.Add(w.tenant, w, w.size) {
		w.done(store.ErrClosed)
	}
}

// await waits for the outcome even if ctx ends meanwhile: it is a sync away, and
// callers are better off knowing it.
func (s *Store) await(ctx context.Context, w *write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	outcome := make(chan error, 1)
	w.done = func(err error) { outcome <- err }
	s.submit(w)
	return <-outcome
}

func (s *Store) write(ctx context.Context, size int, apply func(*kv.Tx) error) error {
	return s.await(ctx, &write{size: size, apply: apply})
}

// commit answers a group, with one sync unless a member must see the ones before
// it committed.
func (s *Store) commit(writes []*write) {
	for len(writes) > 0 {
		writes = writes[s.commitSome(writes):]
	}
}

func (s *Store) commitSome(writes []*write) int {
	start := time.Now()
	room, err := s.reserve.Measure()
	if err = errors.Join(s.db.Err(), err); err != nil {
		return answer(writes, err)
	}
	if first := writes[0]; first.alone != nil {
		if err = room.ForUpkeep(int64(first.size)); err == nil {
			err = first.alone()
		}
		return answer(writes[:1], err)
	}
	tx := s.db.Begin(3 * len(writes))
	writes = writes[:s.gather(tx, writes, &room)]
	if err = s.db.Commit(tx); err != nil {
		s.log.Error().Err(err).Msg("the store takes no more writes")
	} else {
		s.stored.publish(tx)
		s.costs.publish(tx)
	}
	s.metrics.CommitSeconds.Observe(time.Since(start).Seconds())
	s.metrics.CommitBatch.Observe(float64(len(writes)))
	return answer(writes, err)
}

// gather applies as many writes as can share tx, and returns how many.
func (s *Store) gather(tx *kv.Tx, writes []*write, room *disk.Room) int {
	for i, w := range writes {
		if w.alone != nil {
			return i
		}
		switch {
		case w.size == upkeep:
			w.err = room.ForUpkeep(0)
		case w.urgent:
			w.err = room.TakeUrgently(int64(w.size))
		default:
			w.err = room.Take(int64(w.size))
		}
		if w.err == nil && w.size != upkeep {
			s.busy.Store(true)
		}
		if w.err == nil {
			w.err = tx.Member(w.apply)
		}
		if errors.Is(w.err, kv.ErrCommitFirst) {
			return i
		}
	}
	return len(writes)
}

// answer gives a failure of the group to every member, since a member's refusal
// may rest on an earlier member's write.
func answer(writes []*write, failure error) int {
	for _, w := range writes {
		if failure != nil {
			w.err = failure
		}
		w.done(w.err)
	}
	return len(writes)
}
