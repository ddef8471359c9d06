// Package hub passes what sessions do to those who watch: one session's events to
// its subscribers, and changes of all a tenant's sessions to its feeds.
//
// Watchers are attached here and not to an actor, so they keep no session awake.
// Nothing waits for them: a subscriber that falls behind reads from the store.
package hub

import (
	"maps"
	"slices"
	"sync"

	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
)

// Hub holds the watchers on one node.
type Hub struct {
	store          store.Store
	metrics        *metrics.Metrics
	maxSubscribers int

	// mu guards the maps, and is taken before any topic's or feed's lock.
	mu     sync.RWMutex
	topics map[messages.Key]*topic
	feeds  map[string][]*Feed
	closed bool
}

// New returns a hub that takes up to maxSubscribers for each session, and as
// many feeds for each tenant.
func New(from store.Store, metrics *metrics.Metrics, maxSubscribers int) *Hub {
	return &Hub{
		store: from, metrics: metrics, maxSubscribers: maxSubscribers,
		topics: map[messages.Key]*topic{}, feeds: map[string][]*Feed{},
	}
}

// topic exists while a session has subscribers or a reply is streaming.
type topic struct {
	// users counts both, under the hub's lock.
	users int

	mu          sync.Mutex
	subscribers []*subscription
	draft       *Draft
	// seq is the last event that was published, as far as the topic has seen.
	seq uint64
}

func (h *Hub) acquire(key messages.Key) *topic {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[key]
	if t == nil {
		t = &topic{}
		h.topics[key] = t
	}
	t.users++
	return t
}

func (h *Hub) release(key messages.Key, t *topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t.users--
	if t.users == 0 {
		delete(h.topics, key)
	}
}

// each calls visit, under the topic's lock, for each subscriber of a session
// whose log has reached seq.
func (h *Hub) each(key messages.Key, seq uint64, visit func(*subscription)) {
	h.mu.RLock()
	t := h.topics[key]
	h.mu.RUnlock()
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seq = max(t.seq, seq)
	for _, s := range t.subscribers {
		visit(s)
	}
}

// Publish passes on events that are synced.
func (h *Hub) Publish(key messages.Key, records []messages.Record) {
	if len(records) > 0 {
		h.each(key, records[len(records)-1].Seq, func(s *subscription) { s.pushEvents(records) })
	}
}

// Reached says how long a log is, in case a commit was synced but never published.
func (h *Hub) Reached(key messages.Key, seq uint64) {
	h.each(key, seq, func(s *subscription) { s.pushMark(seq) })
}

// PublishLive passes on an event that is not stored.
func (h *Hub) PublishLive(key messages.Key, record messages.Record) {
	h.each(key, 0, func(s *subscription) { s.push(item{record: record}) })
}

// Deleted ends the subscriptions of a session that left the store.
func (h *Hub) Deleted(key messages.Key) {
	h.each(key, 0, func(s *subscription) { s.end(refusal.NotFound(key.ID)) })
}

// Followed lists the sessions that have subscribers, or a reply that streams.
func (h *Hub) Followed() []messages.Key {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Keys(h.topics))
}

// Close ends every subscription and feed, after what they have been sent.
func (h *Hub) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for _, t := range h.topics {
		t.mu.Lock()
		for _, s := range t.subscribers {
			s.end(refusal.Closing)
		}
		t.mu.Unlock()
	}
	for _, feeds := range h.feeds {
		for _, f := range feeds {
			f.Break(refusal.Closing)
		}
	}
}
