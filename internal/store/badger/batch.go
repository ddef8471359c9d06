package badger

import (
	"context"

	"troupe/internal/store/badger/kv"
	"troupe/internal/store/group"
)

// batch cuts a long job into writes that are too short to hold up others.
type batch struct {
	store *Store
	steps []func(*kv.Tx) error
	size  int
}

func (b *batch) add(ctx context.Context, size int, step func(*kv.Tx) error) error {
	b.steps, b.size = append(b.steps, step), b.size+size
	if len(b.steps) < group.MaxMembers && b.size < group.MaxBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *batch) flush(ctx context.Context) error {
	steps, size := b.steps, b.size
	b.steps, b.size = nil, 0
	return b.store.write(ctx, size, func(tx *kv.Tx) error {
		for _, step := range steps {
			if err := step(tx); err != nil {
				return err
			}
		}
		return nil
	})
}
