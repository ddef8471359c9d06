package rig

import (
	"context"
	"errors"
	"sync/atomic"

	"troupe/internal/store"
	"troupe/messages"
)

// ErrDisk is a failure for a test to give the store.
var ErrDisk = errors.New("input/output error")

// Hook is a function that a test can set while the host runs.
type Hook[F any] struct{ atomic.Pointer[F] }

// Set makes the store call f from now on.
func (h *Hook[F]) Set(f F) { h.Store(&f) }

// Clear undoes Set.
func (h *Hook[F]) Clear() { h.Store(nil) }

// FaultyStore lets a test fail, hold up or damage what the store does.
type FaultyStore struct {
	store.Store
	// OnAppend runs on the session's actor, and commits by calling next.
	OnAppend Hook[func(c store.Commit, done func(int64, error), next func(func(int64, error)))]
	OnPut    Hook[func(ctx context.Context) error]
	OnStage  Hook[func(after uint64) error]
	OnHead   Hook[func(key messages.Key) error]
	OnObject Hook[func(data []byte)]
	OnDelete Hook[func()]
	// OnRead comes before each read of a snapshot or a receipt, as an actor makes them.
	OnRead Hook[func(ctx context.Context) error]
	// OnWritable answers in place of Writable.
	OnWritable Hook[func() error]
	// EventsRead counts the events that have been read back.
	EventsRead atomic.Int64
}

// Append implements [store.Store].
func (s *FaultyStore) Append(c store.Commit, done func(int64, error)) {
	next := func(done func(int64, error)) { s.Store.Append(c, done) }
	if f := s.OnAppend.Load(); f != nil {
		(*f)(c, done, next)
		return
	}
	next(done)
}

// Writable implements [store.Store].
func (s *FaultyStore) Writable() error {
	if f := s.OnWritable.Load(); f != nil {
		return (*f)()
	}
	return s.Store.Writable()
}

// PutObject implements [store.Store].
func (s *FaultyStore) PutObject(ctx context.Context, id string, data []byte) error {
	if f := s.OnPut.Load(); f != nil {
		if err := (*f)(ctx); err != nil {
			return err
		}
	}
	return s.Store.PutObject(ctx, id, data)
}

// Stage implements [store.Store].
func (s *FaultyStore) Stage(ctx context.Context, key messages.Key, after uint64, events []messages.Record, cited []store.Citation) error {
	err := s.Store.Stage(ctx, key, after, events, cited)
	if f := s.OnStage.Load(); f != nil && err == nil {
		return (*f)(after)
	}
	return err
}

// Head implements [store.Store].
func (s *FaultyStore) Head(ctx context.Context, key messages.Key) (store.Head, error) {
	if f := s.OnHead.Load(); f != nil {
		if err := (*f)(key); err != nil {
			return store.Head{}, err
		}
	}
	return s.Store.Head(ctx, key)
}

// Object implements [store.Store].
func (s *FaultyStore) Object(ctx context.Context, id string) ([]byte, error) {
	data, err := s.Store.Object(ctx, id)
	if f := s.OnObject.Load(); f != nil && err == nil {
		(*f)(data)
	}
	return data, err
}

// Delete implements [store.Store].
func (s *FaultyStore) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) ([]string, error) {
	if f := s.OnDelete.Load(); f != nil {
		(*f)()
	}
	return s.Store.Delete(ctx, key, unchanged...)
}

// Events implements [store.Store].
func (s *FaultyStore) Events(ctx context.Context, key messages.Key, after, through uint64, maxBytes int) ([]messages.Record, error) {
	records, err := s.Store.Events(ctx, key, after, through, maxBytes)
	s.EventsRead.Add(int64(len(records)))
	return records, err
}

// Snapshot implements [store.Store].
func (s *FaultyStore) Snapshot(ctx context.Context, key messages.Key) ([]byte, error) {
	if err := s.beforeRead(ctx); err != nil {
		return nil, err
	}
	return s.Store.Snapshot(ctx, key)
}

// Receipt implements [store.Store].
func (s *FaultyStore) Receipt(ctx context.Context, key store.ReceiptKey) (store.Receipt, error) {
	if err := s.beforeRead(ctx); err != nil {
		return store.Receipt{}, err
	}
	return s.Store.Receipt(ctx, key)
}

func (s *FaultyStore) beforeRead(ctx context.Context) error {
	if f := s.OnRead.Load(); f != nil {
		return (*f)(ctx)
	}
	return nil
}
