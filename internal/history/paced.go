package history

import (
	"context"

	"troupe/internal/fair"
	"troupe/internal/store"
	"troupe/messages"
)

// Paced returns a store whose reads of a log count as its tenant's work, and wait as that does.
// Whatever costs much CPU outside a session's decisions begins with such a read: waking,
// forking, exporting, and answering with events or messages.
func Paced(db store.Store, cpu *fair.CPU) store.Store { return paced{db, cpu} }

type paced struct {
	store.Store
	cpu *fair.CPU
}

func (p paced) Events(ctx context.Context, key messages.Key, after, through uint64, maxBytes int) ([]messages.Record, error) {
	work, err := p.cpu.Begin(ctx, key.Tenant)
	if err != nil {
		return nil, err
	}
	defer work.End()
	return p.Store.Events(ctx, key, after, through, maxBytes)
}

func (p paced) Snapshot(ctx context.Context, key messages.Key) ([]byte, error) {
	work, err := p.cpu.Begin(ctx, key.Tenant)
	if err != nil {
		return nil, err
	}
	defer work.End()
	return p.Store.Snapshot(ctx, key)
}
