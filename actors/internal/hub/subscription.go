package hub

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
)

// maxQueuedBytes is how much a subscriber's queue holds of events. Beyond it,
// the queue only notes how far the store must be read.
const maxQueuedBytes = 1 << 20

// item is a record, a piece of a draft or, if neither, only a mark. Whichever it
// is, the events up to after come before it.
type item struct {
	after  uint64
	record messages.Record

	draft  *Draft
	part   *part
	offset int
	text   string
}

// subscription follows one session on this node. Deltas that pile up are joined.
type subscription struct {
	hub   *Hub
	key   messages.Key
	topic *topic
	backlog[item]
	queuedBytes int
	// logBytes is at least the size of the events that the subscription may have to read.
	logBytes atomic.Int64

	// cursor is the last stored event that Next has returned.
	cursor uint64
	// taken is what Next has yet to return of the items in buffer.
	taken, buffer []item
	once          sync.Once
}

// Subscribe follows a session from the event after request.After.
func (h *Hub) Subscribe(ctx context.Context, request routing.SubscribeRequest) (routing.Stream[messages.Record], error) {
	key, after := request.Key, request.After
	s := &subscription{hub: h, key: key, topic: h.acquire(key), backlog: newBacklog[item](), cursor: after}
	h.metrics.Subscribers.Inc()
	if refused := s.join(request.Unlimited); refused != nil {
		s.Close()
		return nil, refused
	}
	// What was published before the join is in the store by now.
	head, err := h.store.Head(ctx, key)
	if err == nil && after > head.Seq {
		// This happens after a restore. The subscriber would silently miss the events up to there.
		err = refusal.PastTheEnd(after, head.Seq)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	s.pushMark(head.Seq)
	if after < head.Seq {
		s.logBytes.Add(head.Bytes)
	}
	return s, nil
}

func (s *subscription) join(unlimited bool) *messages.Error {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case s.hub.closed:
		return refusal.Closing
	case !unlimited && len(t.subscribers) >= s.hub.maxSubscribers:
		return messages.Errorf(messages.TenantLimit, "the session already has %d subscribers; close one first", len(t.subscribers))
	}
	t.subscribers = append(t.subscribers, s)
	if d := t.draft; d != nil {
		s.pushText(d, &d.reasoning, 0)
		s.pushText(d, &d.text, 0)
		for _, call := range d.calls {
			s.pushText(d, call, 0)
		}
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
		s.queuedBytes += len(record.JSON)
		if s.queuedBytes > maxQueuedBytes {
			s.logBytes.Add(store.EventBytes(records))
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
func (s *subscription) pushText(d *Draft, part *part, offset int) {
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
			s.buffer, err = s.take(ctx, &s.topic.mu, s.buffer[:0])
			s.taken = s.buffer
		case s.taken[0].after > s.cursor:
			records, err = s.read(ctx, s.taken[0].after)
		default:
			records, err = s.ready()
		}
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// read returns the next page from the store, once the subscriber has the memory for it.
func (s *subscription) read(ctx context.Context, through uint64) ([]messages.Record, error) {
	if err := fair.Expect(ctx, min(s.logBytes.Load(), history.UsualPageBytes)); err != nil {
		return nil, err
	}
	records, err := history.Page(ctx, s.hub.store, s.key, s.cursor, through)
	s.cursor += uint64(len(records))
	return records, err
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
		clear(s.buffer)
		if s.taken = nil; cap(s.buffer) > 1 {
			// Only the buffer for one piece of a reply is needed often enough to keep.
			s.buffer = nil
		}
	}
	return records, nil
}

func (i *item) delta() (messages.Record, error) {
	delta := i.draft.place
	if call := i.part.call; call.Name != "" {
		return messages.NewEvent(0, history.Now(), &messages.ToolDelta{
			Turn: delta.Turn, Step: delta.Step, Attempt: delta.Attempt,
			Index: call.Index, CallID: call.ID, Name: call.Name, Offset: i.offset, Arguments: i.text,
		}).Record()
	}
	delta.Offset = i.offset
	if i.part == &i.draft.text {
		delta.Text = i.text
	} else {
		delta.Reasoning = i.text
	}
	return delta.Record(history.Now()), nil
}
