package actors

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
)

// Hub carries what sessions do to those who watch. Nothing in it waits for a watcher.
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

// NewHub returns a hub that takes up to maxSubscribers for each session, and as
// many feeds for each tenant.
func NewHub(from store.Store, metrics *metrics.Metrics, maxSubscribers int) *Hub {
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
	draft       *draft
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
	if t.users--; t.users == 0 {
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

// publish passes on events that are synced.
func (h *Hub) publish(key messages.Key, records []messages.Record) {
	if len(records) > 0 {
		h.each(key, records[len(records)-1].Seq, func(s *subscription) { s.pushEvents(records) })
	}
}

// reached says how long a log is, in case a commit was synced but never published.
func (h *Hub) reached(key messages.Key, seq uint64) {
	h.each(key, seq, func(s *subscription) { s.pushMark(seq) })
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
			s.end(errClosing)
		}
		t.mu.Unlock()
	}
	for _, feeds := range h.feeds {
		for _, f := range feeds {
			f.Break(errClosing)
		}
	}
}

// draft is a reply as it streams. Deltas go from the driver straight to the
// subscribers: they decide nothing, so they need not pass through the mailbox.
// A nil draft discards them.
type draft struct {
	hub   *Hub
	key   messages.Key
	topic *topic
	place messages.AssistantDelta
	// The topic's lock guards the text, which only grows.
	text, reasoning strings.Builder
	closed          bool
}

func (h *Hub) openDraft(key messages.Key, seq uint64, place messages.AssistantDelta) *draft {
	t := h.acquire(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.draft, t.seq = &draft{hub: h, key: key, topic: t, place: place}, max(t.seq, seq)
	return t.draft
}

func (d *draft) write(delta messages.Delta) {
	if d == nil {
		return
	}
	d.topic.mu.Lock()
	defer d.topic.mu.Unlock()
	if !d.closed {
		d.grow(&d.reasoning, delta.Reasoning)
		d.grow(&d.text, delta.Text)
	}
}

func (d *draft) grow(part *strings.Builder, text string) {
	offset := part.Len()
	part.WriteString(text)
	for _, s := range d.topic.subscribers {
		s.pushText(d, part, offset)
	}
}

// close ends the stream. Only the session's actor calls it.
func (d *draft) close() {
	if d == nil || d.closed {
		return
	}
	d.topic.mu.Lock()
	d.closed = true
	if d.topic.draft == d {
		d.topic.draft = nil
	}
	d.topic.mu.Unlock()
	d.hub.release(d.key, d.topic)
}

// take ends the stream and returns all that subscribers were sent.
func (d *draft) take() []messages.Block {
	if d == nil {
		return nil
	}
	d.close()
	var content []messages.Block
	if d.reasoning.Len() > 0 {
		content = append(content, messages.Block{Type: messages.BlockReasoning, Text: d.reasoning.String()})
	}
	if d.text.Len() > 0 {
		content = append(content, messages.Text(d.text.String()))
	}
	return content
}
