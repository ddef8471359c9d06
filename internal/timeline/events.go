package timeline

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// Events returns the events of a span, oldest first. Past maxBytes it leaves out the
// oldest, since a span's outcome is in its last, and reports that there are more.
func Events(ctx context.Context, db store.Store, head store.Head, id string, maxBytes int) (records []messages.Record, more bool, _ error) {
	seqs, err := eventsOf(ctx, db, head, id)
	if err != nil || len(seqs) == 0 {
		return nil, false, err
	}
	size := 0
	for record, err := range history.Backward(ctx, db, head.Key, seqs[len(seqs)-1]) {
		if err != nil {
			return nil, false, err
		}
		if _, wanted := slices.BinarySearch(seqs, record.Seq); wanted {
			records, size = append(records, record), size+len(record.JSON)
		}
		if record.Seq == seqs[0] || size > maxBytes {
			break
		}
	}
	slices.Reverse(records)
	return records, len(records) < len(seqs), nil
}

// eventsOf folds the turn in which a span began, and returns the seqs of that span's events.
func eventsOf(ctx context.Context, db store.Store, head store.Head, id string) ([]uint64, error) {
	missing := messages.Errorf(messages.RunNotFound, "no run of this session has a span %.80q", id)
	_, digits, _ := strings.Cut(id, "-")
	seq, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || seq == 0 || seq > head.Seq {
		return nil, missing
	}
	after, err := turnStart(ctx, db, head.Key, seq)
	if err != nil {
		return nil, err
	}
	f := newFold()
	for record, err := range history.Forward(ctx, db, head.Key, after, head.Seq) {
		var event messages.Event
		if err == nil {
			event, err = record.Event()
		}
		if err != nil {
			return nil, err
		}
		f.apply(event)
		if _, next := event.Data.(*messages.TurnStarted); next && event.Seq > seq && f.compaction == nil {
			break
		}
	}
	for _, s := range f.result() {
		if s.ID == id {
			return s.events, nil
		}
	}
	return nil, missing
}

// turnStart returns the seq before the turn that holds an event. A turn that is run
// again has no messages of its own, so it counts as part of the one that failed.
func turnStart(ctx context.Context, db store.Store, key messages.Key, seq uint64) (uint64, error) {
	for event, err := range backward(ctx, db, key, seq, &messages.TurnStarted{}) {
		if err != nil {
			return 0, err
		}
		if start, ok := event.Data.(*messages.TurnStarted); ok && !start.Retry {
			return event.Seq - 1, nil
		}
	}
	return 0, nil
}
