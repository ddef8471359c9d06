package conversation

import (
	"context"
	"iter"
	"slices"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	// maxPageBytes ends a page early, at its next message.
	maxPageBytes = 16 << 20
	// chunk is how many events are read from the store at once.
	chunk = 64
)

// Page returns the last limit messages of a log or, if before is not empty, of those that
// precede the message with that id. It reads the log backwards from there, so its cost is
// that of the events which the page spans, however long the log is.
func Page(ctx context.Context, db store.Store, head store.Head, before string, limit int) (messages.MessagePage, error) {
	l, through := log{db, head}, head.Seq
	if before != "" {
		seq, err := locate(ctx, db, head, before)
		if err != nil {
			return messages.MessagePage{}, err
		}
		through = seq - 1
	}
	records, more, err := l.collect(ctx, through, limit)
	if err != nil {
		return messages.MessagePage{}, err
	}
	fold := &Fold{SessionID: head.Key.ID, Messages: []messages.Message{}}
	for _, record := range slices.Backward(records) {
		event, err := record.Event()
		if err != nil {
			return messages.MessagePage{}, err
		}
		fold.Apply(event)
	}
	err = l.addLateResults(ctx, fold, through)
	return messages.MessagePage{Messages: fold.Messages, More: more}, err
}

// locate returns the seq of the event that put a message in the conversation. A reply's
// id names that event. A user's message has the id of its arrival, and is claimed some events later.
func locate(ctx context.Context, db store.Store, head store.Head, id string) (uint64, error) {
	missing := messages.Errorf(messages.MessageNotFound, "this session's conversation has no message %.80q", id)
	_, first, ok := messages.ParseItemID(id, messages.MessageItem)
	if !ok || first == 0 {
		return 0, missing
	}
	for record, err := range (log{db, head}).forward(ctx, first-1) {
		if err != nil {
			return 0, err
		}
		event, err := record.Event()
		if err != nil {
			return 0, err
		}
		waits := event.Seq > first
		switch data := event.Data.(type) {
		case *messages.AssistantMessage:
			if replyID(head.Key.ID, event.Seq) == id {
				return event.Seq, nil
			}
		case *messages.UserMessage:
			if data.MessageID == id {
				return event.Seq, nil
			}
		case *messages.InboxAdded:
			waits = waits || data.MessageID == id
		case *messages.InboxHeld:
			waits = waits || data.MessageID == id
		case *messages.InboxRemoved:
			waits = waits && data.MessageID != id
		default:
			// No other event moves a message.
		}
		if !waits {
			break
		}
	}
	return 0, missing
}

// log is a session's events up to its head.
type log struct {
	db   store.Store
	head store.Head
}

// collect returns, latest first, the records up to through that make a page, and whether there are earlier messages.
func (l log) collect(ctx context.Context, through uint64, limit int) (records []messages.Record, more bool, _ error) {
	count, size, full := 0, 0, false
	for record, err := range l.backward(ctx, through) {
		kind := kinds[record.Type]
		switch {
		case err != nil:
			return nil, false, err
		case full && kind == addsMessage:
			return records, true, nil
		case full || kind == ignored:
			continue
		}
		records, size = append(records, record), size+len(record.JSON)
		if kind == addsMessage {
			count++
			full = count == limit || size > maxPageBytes
		}
	}
	return records, false, nil
}

// addLateResults reads on after a page whose last reply has open calls, since a message can come between a call and its result.
func (l log) addLateResults(ctx context.Context, fold *Fold, after uint64) error {
	if !fold.hasOpenCall() {
		return nil
	}
	for record, err := range l.forward(ctx, after) {
		if err != nil {
			return err
		}
		event, err := record.Event()
		if err != nil {
			return err
		}
		switch event.Data.(type) {
		case *messages.ToolResult:
			fold.Apply(event)
		case *messages.AssistantMessage, *messages.TurnEnded:
			return nil
		default:
			// A message here belongs to a later page.
		}
	}
	return nil
}

// forward yields the records after a seq. It ends at the first error.
func (l log) forward(ctx context.Context, after uint64) iter.Seq2[messages.Record, error] {
	return func(yield func(messages.Record, error) bool) {
		for after < l.head.Seq {
			page, err := history.Page(ctx, l.db, l.head.Key, after, min(after+chunk, l.head.Seq))
			if err != nil {
				yield(messages.Record{}, err)
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
			after += uint64(len(page))
		}
	}
}

// backward yields the records from through down to the first. It ends at the first error.
func (l log) backward(ctx context.Context, through uint64) iter.Seq2[messages.Record, error] {
	return func(yield func(messages.Record, error) bool) {
		for through > 0 {
			after := through - min(chunk, through)
			var records []messages.Record
			for page, err := range history.Pages(ctx, l.db, l.head.Key, after, through) {
				if err != nil {
					yield(messages.Record{}, err)
					return
				}
				records = append(records, page...)
			}
			for _, record := range slices.Backward(records) {
				if !yield(record, nil) {
					return
				}
			}
			through = after
		}
	}
}
