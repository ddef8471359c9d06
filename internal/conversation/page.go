package conversation

import (
	"context"
	"iter"
	"slices"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// maxPageBytes ends a page early, at its next message.
const maxPageBytes = 16 << 20

// Page returns the last limit messages of a log or, if before is not empty, of those that
// precede the message with that id, which may itself have been rewound. It reads the log backwards
// from there, so its cost is that of the events which the page spans, however long the log is.
func Page(ctx context.Context, db store.Store, head store.Head, before string, limit int) (messages.MessagePage, error) {
	l, through := log{db, head}, head.Seq
	if before != "" {
		event, err := Locate(ctx, db, head, before)
		if err != nil {
			return messages.MessagePage{}, err
		}
		rewinds, err := l.rewindsAfter(ctx, event.Seq)
		if err != nil {
			return messages.MessagePage{}, err
		}
		through = keptThrough(rewinds, event.Seq-1)
	}
	records, more, err := l.collect(ctx, through, limit)
	if err != nil {
		return messages.MessagePage{}, err
	}
	fold := &Fold{SessionID: head.Key.ID, Messages: []messages.Message{}}
	slices.Reverse(records)
	if err := apply(fold, records); err != nil {
		return messages.MessagePage{}, err
	}
	if fold.hasOpenCall() {
		records, err = l.lateResults(ctx, through)
		if err == nil {
			err = apply(fold, records)
		}
	}
	return messages.MessagePage{Messages: fold.Messages, More: more}, err
}

func apply(fold *Fold, records []messages.Record) error {
	for _, record := range records {
		event, err := record.Event()
		if err != nil {
			return err
		}
		fold.Apply(event)
	}
	return nil
}

// NoMessage is the refusal of an id that names no message of a conversation.
func NoMessage(id string) error {
	return messages.Errorf(messages.MessageNotFound, "this session's conversation has no message %.80q", id)
}

// Locate returns the event that put a message in the conversation, even if a rewind has taken it out. A reply's
// id names that event. A user's message has the id of its arrival, and is claimed some events later.
func Locate(ctx context.Context, db store.Store, head store.Head, id string) (messages.Event, error) {
	missing := NoMessage(id)
	_, first, ok := messages.ParseItemID(id, messages.MessageItem)
	if !ok || first == 0 {
		return messages.Event{}, missing
	}
	for record, err := range (log{db, head}).forward(ctx, first-1) {
		if err != nil {
			return messages.Event{}, err
		}
		event, err := record.Event()
		if err != nil {
			return messages.Event{}, err
		}
		waits := event.Seq > first
		switch data := event.Data.(type) {
		case *messages.AssistantMessage:
			if replyID(head.Key.ID, event.Seq) == id {
				return event, nil
			}
		case *messages.UserMessage:
			if data.MessageID == id {
				return event, nil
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
	return messages.Event{}, missing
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

// lateResults returns the results that follow a seq in the same step, since a message can come between a call and its result.
func (l log) lateResults(ctx context.Context, after uint64) (results []messages.Record, _ error) {
	for record, err := range l.forward(ctx, after) {
		if err != nil {
			return nil, err
		}
		switch record.Type {
		case messages.TypeOf(&messages.ToolResult{}):
			results = append(results, record)
		case messages.TypeOf(&messages.AssistantMessage{}), messages.TypeOf(&messages.TurnEnded{}):
			return results, nil
		}
	}
	return results, nil
}

// forward yields the records after a seq. It ends at the first error.
func (l log) forward(ctx context.Context, after uint64) iter.Seq2[messages.Record, error] {
	return history.Forward(ctx, l.db, l.head.Key, after, l.head.Seq)
}

// backward yields the records from through down to the first, and leaps over what was rewound. In place of a
// rewind it gives the results that the rewind spared: those of a reply from before its message. It ends at the first error.
func (l log) backward(ctx context.Context, through uint64) iter.Seq2[messages.Record, error] {
	return func(yield func(messages.Record, error) bool) {
		for {
			var leap messages.Record
			for record, err := range history.Backward(ctx, l.db, l.head.Key, through) {
				if kinds[record.Type] == removesMessages {
					leap = record
					break
				}
				if !yield(record, err) {
					return
				}
			}
			if leap.Seq == 0 {
				return
			}
			var spared []messages.Record
			data, err := rewoundIn(leap)
			if err == nil {
				through = data.Seq - 1
				spared, err = l.lateResults(ctx, through)
			}
			if err != nil {
				yield(messages.Record{}, err)
				return
			}
			for _, record := range slices.Backward(spared) {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}
