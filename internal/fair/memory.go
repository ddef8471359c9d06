package fair

import (
	"context"
	"sync"
)

// SmallBytes is the most that needs no share of a [Memory].
const SmallBytes = 64 << 10

// slack is how many times over a tenant must have room for what it asks for. Its large
// needs therefore never use up the room for its smaller ones.
const slack = 2

// Memory bounds the bytes that requests hold. A tenant gets at most half of it, apart from
// one need of any size, which a tenant that holds little never waits for. It is safe for
// concurrent use.
type Memory struct {
	mu sync.Mutex
	ledger
	// freed is closed when bytes are given back. It is nil while nobody waits.
	freed chan struct{}
}

// NewMemory returns a memory of so many bytes.
func NewMemory(limit int64) *Memory {
	return &Memory{ledger: ledger{limit: limit, ratio: 1, held: Counts{}}}
}

// Share is what one request holds of a [Memory]. It is for one goroutine at a time.
type Share struct {
	memory *Memory
	tenant string
	bytes  int64
	// outer, unless nil, holds the same bytes of another memory.
	outer *Share
}

// Share returns a share that holds nothing yet.
func (m *Memory) Share(tenant string) *Share { return &Share{memory: m, tenant: tenant} }

// Within makes the share wait for, and hold, its bytes in outer too, and returns it. That is how
// a tenant's part of one memory is shared between its users by another.
func (s *Share) Within(outer *Share) *Share {
	s.outer = outer
	return s
}

// Expect waits until the share may hold so many bytes. It first gives up what it held,
// so that no two requests can wait for each other. Its only error is ctx's.
func (s *Share) Expect(ctx context.Context, bytes int64) error {
	err := s.expectOwn(ctx, bytes)
	if err == nil && s.outer != nil {
		err = s.outer.Expect(ctx, bytes)
	}
	return err
}

func (s *Share) expectOwn(ctx context.Context, bytes int64) error {
	if bytes <= max(s.bytes, SmallBytes) {
		return nil
	}
	s.Hold(0)
	for {
		freed := s.try(bytes)
		if freed == nil {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// try takes the bytes and returns nil, or returns a channel that says when to try again.
func (s *Share) try(bytes int64) <-chan struct{} {
	m := s.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held[s.tenant] <= m.limit/little || slack*bytes <= m.room(s.tenant) {
		m.add(s.tenant, bytes)
		s.bytes = bytes
		return nil
	}
	if m.freed == nil {
		m.freed = make(chan struct{})
	}
	return m.freed
}

// Hold says how many bytes the request really has in memory. It never waits, since they
// are there already: if they are more than was expected, later requests wait instead.
func (s *Share) Hold(bytes int64) {
	if s.outer != nil {
		s.outer.Hold(bytes)
	}
	if bytes <= SmallBytes {
		bytes = 0
	}
	if bytes == s.bytes {
		return
	}
	m := s.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(s.tenant, bytes-s.bytes)
	if bytes < s.bytes && m.freed != nil {
		close(m.freed)
		m.freed = nil
	}
	s.bytes = bytes
}

type shareKey struct{}

// WithShare returns a context whose calls of [Expect] go to a share or, if that is nil, to none.
func WithShare(ctx context.Context, share *Share) context.Context {
	return context.WithValue(ctx, shareKey{}, share)
}

// Expect is called before up to so many bytes are read for an answer. It is
// [Share.Expect] if ctx has a share, and otherwise does nothing.
func Expect(ctx context.Context, bytes int64) error {
	if share, _ := ctx.Value(shareKey{}).(*Share); share != nil {
		return share.Expect(ctx, bytes)
	}
	return nil
}
