package history

import (
	"context"
	"errors"
	"fmt"

	"troupe/actors/session"
	"troupe/internal/fair"
	"troupe/internal/store"
	"troupe/messages"
)

// Fold is a session as the events that have been applied to it leave it.
type Fold struct {
	State     session.State
	Snapshots Snapshots
	// Citations, unless nil, sums up what those events cite.
	Citations *Citations
	// UserID is the session's, in a fold that [Load] made.
	UserID store.UserID
}

// Apply folds in the next event.
func (f *Fold) Apply(record messages.Record) error {
	event, err := record.Event()
	if errors.Is(err, messages.ErrUnknownEvent) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if event.Seq != f.State.Seq+1 {
		return fmt.Errorf("%w: event %d stands where %d belongs", store.ErrDamaged, event.Seq, f.State.Seq+1)
	}
	f.State.Apply(event)
	f.Snapshots.Logged(record)
	if f.Citations != nil {
		f.Citations.Add(event.Data)
	}
	return nil
}

// Load folds the events since the last snapshot, and returns the epoch of the
// session's last writer too. It writes nothing.
func Load(ctx context.Context, db store.Store, key messages.Key) (_ *Fold, epoch uint64, _ error) {
	encoded, err := db.Snapshot(ctx, key)
	damaged := errors.Is(err, store.ErrDamaged)
	if err != nil && !damaged {
		return nil, 0, err
	}
	head, err := db.Head(ctx, key)
	if err != nil {
		return nil, 0, err
	}
	f := &Fold{Snapshots: Snapshots{size: len(encoded)}}
	if damaged || encoded != nil && DecodeSnapshot(encoded, &f.State) != nil {
		// A snapshot is only a short cut, so the whole log can take its place.
		*f = Fold{Snapshots: Snapshots{outdated: true}}
	}
	f.UserID, f.Snapshots.inbox = head.UserID, f.State.Inbox.TextBytes()
	return f, head.Epoch, Walk(ctx, db, key, f.State.Seq, head.Seq, f.Apply)
}

// FullInboxBytes is what a session with the fullest inbox is expected to take in memory.
const FullInboxBytes = 33 << 20

// ExpectState waits until a request has the memory to read a session's state.
func ExpectState(ctx context.Context, head store.Head) error {
	return fair.Expect(ctx, min(head.Bytes, FullInboxBytes))
}
