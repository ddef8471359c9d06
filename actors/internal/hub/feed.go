package hub

import (
	"context"
	"errors"
	"slices"
	"sync"

	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
)

// A feed that opens with more than shortOpening sessions is expected to need longOpeningBytes.
const (
	shortOpening     = 100
	longOpeningBytes = 16 << 20
)

// Feed follows all of a tenant's sessions. Only one goroutine at a time may read it.
type Feed struct {
	hub     *Hub
	tenant  string
	opening []messages.Change
	once    sync.Once
	// life ends at Close.
	life context.Context
	stop context.CancelFunc

	mu sync.Mutex
	backlog[messages.Change]
}

// NewFeed returns a feed of the changes on this node, from now on.
func (h *Hub) NewFeed(tenant string) (*Feed, error) {
	f := &Feed{hub: h, tenant: tenant, backlog: newBacklog[messages.Change]()}
	f.life, f.stop = context.WithCancel(context.Background())
	if refused := h.addFeed(f); refused != nil {
		return nil, refused
	}
	return f, nil
}

// Watch returns a feed of the changes on all nodes, which opens with the sessions that are not idle.
func (h *Hub) Watch(ctx context.Context, tenant string, router routing.Router) (routing.Stream[messages.Change], error) {
	f, err := h.NewFeed(tenant)
	if err != nil {
		return nil, err
	}
	err = router.WatchPeers(f.life, tenant, f)
	if err == nil {
		err = f.open(ctx)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Feed) open(ctx context.Context) error {
	for head, err := range f.hub.store.Active(ctx, f.tenant) {
		if err != nil {
			return err
		}
		if len(f.opening) == shortOpening {
			if err := fair.Expect(ctx, longOpeningBytes); err != nil {
				return err
			}
		}
		summary, err := history.Summary(head)
		if err == nil {
			summary, err = history.WithQuestions(ctx, f.hub.store, head.Key, summary)
		}
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if summary.Status != messages.Idle {
			f.opening = append(f.opening, messages.Change{Time: summary.UpdatedAt, Type: messages.ChangeStatus, Data: summary})
		}
	}
	return nil
}

// Add passes on a change.
func (f *Feed) Add(change messages.Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.push(change)
}

// Break ends a feed that would otherwise miss changes.
func (f *Feed) Break(why *messages.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.end(why)
}

func (h *Hub) addFeed(f *Feed) *messages.Error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.closed:
		return refusal.Closing
	case len(h.feeds[f.tenant]) >= h.maxSubscribers:
		return messages.Errorf(messages.TenantLimit, "this tenant already has %d feeds open; close one first", h.maxSubscribers)
	}
	h.feeds[f.tenant] = append(h.feeds[f.tenant], f)
	h.metrics.Subscribers.Inc()
	return nil
}

// Announce passes a change of a session to its tenant's feeds.
func (h *Hub) Announce(tenant, changeType string, session messages.Session) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, f := range h.feeds[tenant] {
		f.Add(messages.Change{Time: history.Now(), Type: changeType, Data: session})
	}
}

// Next waits for at least one change. After ctx's error it can be called again;
// any other ends the feed.
func (f *Feed) Next(ctx context.Context) ([]messages.Change, error) {
	if opening := f.opening; opening != nil {
		f.opening = nil
		return opening, nil
	}
	return f.take(ctx, &f.mu, nil)
}

// Close frees the feed's place.
func (f *Feed) Close() {
	f.once.Do(func() {
		f.stop()
		h := f.hub
		h.mu.Lock()
		defer h.mu.Unlock()
		h.feeds[f.tenant] = slices.DeleteFunc(h.feeds[f.tenant], func(other *Feed) bool { return other == f })
		h.metrics.Subscribers.Dec()
	})
}
