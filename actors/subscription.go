package actors

import (
	"context"
	"slices"
	"strings"
	"sync"

	"troupe/messages"
)

const (
	// maxQueuedBytes is how much a subscriber's queue holds of events. Beyond it,
	// the queue only notes how far the store must be read.
	maxQueuedBytes = 1 << 20
	// maxQueued is how many items a watcher may fall behind before it is dropped.
	maxQueued = 16 << 10
)

var errSlow = messages.Errorf(messages.HostUnavailable, "the subscriber fell too far behind; subscribe again from the last seq")

// backlog is a watcher's queue, and the way to wait for it. Its owner's lock guards it.
type backlog[T any] struct {
	queue []T
	ended *messages.Error
	wake  chan struct{}
}

func newBacklog[T any]() backlog[T] { return backlog[T]{wake: make(chan struct{}, 1)} }

func (b *backlog[T]) push(value T) {
	switch {
	case b.ended != nil:
	case len(b.queue) >= maxQueued:
		b.queue = nil
		b.end(errSlow)
	default:
		b.queue = append(b.queue, value)
		b.signal()
	}
}

func (b *backlog[T]) end(why *messages.Error) {
	if b.ended == nil {
		b.ended = why
	}
	b.signal()
}

func (b *backlog[T]) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// take waits for the queue to hold something, and empties it.
func (b *backlog[T]) take(ctx context.Context, lock sync.Locker) ([]T, error) {
	for {
		lock.Lock()
		queue, ended := b.queue, b.ended
		b.queue = nil
		lock.Unlock()
		if len(queue) > 0 {
			return queue, nil
		}
		if ended != nil {
			return nil, ended
		}
		select {
		case <-b.wake:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// item is a record, a piece of a draft or, if neither, only a mark. Whichever it
// is, the events up to after come before it.
type item struct {
	after  uint64
	record messages.Record

	draft  *draft
	part   *strings.Builder
	offset int
	text   string
}

// subscription is a [Subscription] on this node. Deltas that pile up are joined.
type subscription struct {
	hub   *Hub
	key   messages.Key
	topic *topic
	backlog[item]
	queuedBytes int

	// cursor is the last stored event that Next has returned.
	cursor uint64
	taken  []item
	once   sync.Once
}

func (h *Hub) subscribe(ctx context.Context, key messages.Key, after uint64, limit int) (Subscription, error) {
	s := &subscription{hub: h, key: key, topic: h.acquire(key), backlog: newBacklog[item](), cursor: after}
	h.metrics.Subscribers.Inc()
	if refusal := s.join(limit); refusal != nil {
		s.Close()
		return nil, refusal
	}
	// What was published before the join is in the store by now.
	head, err := h.store.Head(ctx, key)
	if err == nil && after > head.Seq {
		// It would miss the events up to there without a word, as after a restore.
		err = pastTheEnd(after, head.Seq)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	s.pushMark(head.Seq)
	return s, nil
}

func (s *subscription) join(limit int) *messages.Error {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case s.hub.closed:
		return errClosing
	case len(t.subscribers) >= limit:
		return messages.Errorf(messages.TenantLimit, "the session already has %d subscribers; close one first", len(t.subscribers))
	}
	t.subscribers = append(t.subscribers, s)
	if d := t.draft; d != nil {
		s.pushText(d, &d.reasoning, 0)
		s.pushText(d, &d.text, 0)
	}
	return nil
}

func (s *subscription) Close() {
	s.once.Do(func() {
		t := s.topic
		t.mu.Lock()
		t.subscribers = slices.DeleteFunc(t.subscribers, func(other *subscription) bool { return other == s })
		t.mu.Unlock()
		s.hub.release(s.key, t)
		s.hub.metrics.Subscribers.Dec()
	})
}

func (s *subscription) last() *item {
	if len(s.queue) == 0 {
		return nil
	}
	return &s.queue[len(s.queue)-1]
}

func (s *subscription) pushEvents(records []messages.Record) {
	if len(s.queue) == 0 {
		s.queuedBytes = 0
	}
	for _, record := range records {
		if s.queuedBytes += len(record.JSON); s.queuedBytes > maxQueuedBytes {
			s.pushMark(records[len(records)-1].Seq)
			return
		}
		s.push(item{after: record.Seq - 1, record: record})
	}
}

func (s *subscription) pushMark(seq uint64) {
	if last := s.last(); last != nil && last.draft == nil && last.record.JSON == nil {
		last.after = max(last.after, seq)
	} else {
		s.push(item{after: seq})
	}
}

// pushText queues part of a draft from offset to its present end.
func (s *subscription) pushText(d *draft, part *strings.Builder, offset int) {
	switch last := s.last(); {
	case offset == part.Len():
	case last != nil && last.part == part:
		last.text = part.String()[last.offset:]
	default:
		s.push(item{after: s.topic.seq, draft: d, part: part, offset: offset, text: part.String()[offset:]})
	}
}

func (s *subscription) Next(ctx context.Context) ([]messages.Record, error) {
	var records []messages.Record
	for len(records) == 0 {
		var err error
		switch {
		case len(s.taken) == 0:
			s.taken, err = s.take(ctx, &s.topic.mu)
		case s.taken[0].after > s.cursor:
			records, err = readPage(ctx, s.hub.store, s.key, s.cursor, s.taken[0].after)
			s.cursor += uint64(len(records))
		default:
			records, err = s.ready()
		}
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// ready returns the items that were taken, up to the first that the store must precede.
func (s *subscription) ready() ([]messages.Record, error) {
	records := make([]messages.Record, 0, len(s.taken))
	for ; len(s.taken) > 0 && s.taken[0].after <= s.cursor; s.taken = s.taken[1:] {
		switch next := &s.taken[0]; {
		case next.draft != nil:
			record, err := next.delta()
			if err != nil {
				return nil, err
			}
			records = append(records, record)
		case next.record.Seq > s.cursor:
			records, s.cursor = append(records, next.record), next.record.Seq
		case next.record.Seq == 0 && next.record.JSON != nil:
			records = append(records, next.record)
		}
	}
	if len(s.taken) == 0 {
		s.taken = nil
	}
	return records, nil
}

func (i *item) delta() (messages.Record, error) {
	delta := i.draft.place
	if delta.Offset = i.offset; i.part == &i.draft.text {
		delta.Text = i.text
	} else {
		delta.Reasoning = i.text
	}
	return messages.NewEvent(0, now(), &delta).Record()
}
