package conversation

import (
	"context"
	"fmt"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// rewind is the event at seq, which took out the messages of the events since from.
type rewind struct{ from, seq uint64 }

// rewindsAfter returns the rewinds that follow a seq. Each names the one before it, so no other event is read.
func (l log) rewindsAfter(ctx context.Context, after uint64) (rewinds []rewind, _ error) {
	summary, err := history.Summary(l.head)
	if err != nil {
		return nil, err
	}
	for seq := summary.RewindSeq; seq > after; {
		records, err := history.Page(ctx, l.db, l.head.Key, seq-1, seq)
		if err != nil {
			return nil, err
		}
		data, err := rewoundIn(records[0])
		if err != nil {
			return nil, err
		}
		rewinds, seq = append(rewinds, rewind{data.Seq, seq}), data.Previous
	}
	return rewinds, nil
}

// rewoundIn decodes a rewind. What it names must precede it, or a reader that follows it would never end.
func rewoundIn(record messages.Record) (*messages.SessionRewound, error) {
	event, err := record.Event()
	if err != nil {
		return nil, err
	}
	data, ok := event.Data.(*messages.SessionRewound)
	if !ok || max(data.Seq, data.Previous) >= record.Seq {
		return nil, fmt.Errorf("%w: the event %d is no sound rewind", store.ErrDamaged, record.Seq)
	}
	return data, nil
}

// keptThrough returns the latest seq, up to the one given, that no rewind after it has taken out.
func keptThrough(rewinds []rewind, seq uint64) uint64 {
	kept := seq
	for _, r := range rewinds {
		if r.seq > seq {
			kept = min(kept, r.from-1)
		}
	}
	return kept
}
