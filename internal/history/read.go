// Package history is what a host does with stored sessions, without their actors:
// it reads and folds their logs, builds commits, and creates, forks and deletes them.
package history

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"troupe/internal/store"
	"troupe/messages"
)

// pageBytes is how much of a log is in memory at once while it is read through.
const pageBytes = 1 << 20

// UsualPageBytes is the most that a [Page] has unless its last event is larger than the longest message.
const UsualPageBytes = pageBytes + 4<<20

// Page returns the first of the events with after < seq <= through, and fails on a gap.
func Page(ctx context.Context, db store.Store, key messages.Key, after, through uint64) ([]messages.Record, error) {
	page, err := db.Events(ctx, key, after, through, pageBytes)
	if err != nil {
		return nil, err
	}
	if len(page) > 0 && page[len(page)-1].Seq == after+uint64(len(page)) {
		return page, nil
	}
	// The session may have been deleted while its events were being read.
	if _, err := db.Head(ctx, key); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w: the log of %s has a gap after event %d", store.ErrDamaged, key.ID, after)
}

// Pages yields the events with after < seq <= through, a page at a time. It ends at the first error.
func Pages(ctx context.Context, db store.Store, key messages.Key, after, through uint64) iter.Seq2[[]messages.Record, error] {
	return func(yield func([]messages.Record, error) bool) {
		for after < through {
			page, err := Page(ctx, db, key, after, through)
			if !yield(page, err) || err != nil {
				return
			}
			after += uint64(len(page))
		}
	}
}

// Walk visits the events with after < seq <= through, and stops at the first error.
func Walk(ctx context.Context, db store.Store, key messages.Key, after, through uint64, visit func(messages.Record) error) error {
	for page, err := range Pages(ctx, db, key, after, through) {
		if err != nil {
			return err
		}
		for _, record := range page {
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// chunk is how many events are read at once by a reader that may stop at any of them.
const chunk = 64

// Forward yields the events with after < seq <= through. It ends at the first error.
func Forward(ctx context.Context, db store.Store, key messages.Key, after, through uint64) iter.Seq2[messages.Record, error] {
	return func(yield func(messages.Record, error) bool) {
		for after < through {
			page, err := Page(ctx, db, key, after, min(after+chunk, through))
			if !yieldAll(slices.All(page), err, yield) {
				return
			}
			after += uint64(len(page))
		}
	}
}

// Backward yields the events from through down to the first. It ends at the first error.
func Backward(ctx context.Context, db store.Store, key messages.Key, through uint64) iter.Seq2[messages.Record, error] {
	return func(yield func(messages.Record, error) bool) {
		for through > 0 {
			after := through - min(chunk, through)
			var records []messages.Record
			err := Walk(ctx, db, key, after, through, func(record messages.Record) error {
				records = append(records, record)
				return nil
			})
			if !yieldAll(slices.Backward(records), err, yield) {
				return
			}
			through = after
		}
	}
}

// yieldAll yields the error of a read, or else its records, and reports whether to go on.
func yieldAll(records iter.Seq2[int, messages.Record], err error, yield func(messages.Record, error) bool) bool {
	if err != nil {
		yield(messages.Record{}, err)
		return false
	}
	for _, record := range records {
		if !yield(record, nil) {
			return false
		}
	}
	return true
}

// Member is one session of a tree.
type Member struct {
	Head    store.Head
	Summary messages.Session
}

// Tree yields top and its descendants, parents first. It ends at the first error.
func Tree(ctx context.Context, db store.Store, top store.Head) iter.Seq2[Member, error] {
	return func(yield func(Member, error) bool) {
		for queue := []store.Head{top}; len(queue) > 0; queue = queue[1:] {
			summary, err := Summary(queue[0])
			if !yield(Member{queue[0], summary}, err) || err != nil {
				return
			}
			if summary.Children == 0 {
				continue
			}
			children, err := db.Children(ctx, queue[0].Key)
			if err != nil {
				yield(Member{}, err)
				return
			}
			queue = append(queue, children...)
		}
	}
}
