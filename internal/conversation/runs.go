package conversation

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// bounds are the types of the events at which a run can begin or end.
var bounds = []string{
	messages.TypeOf(&messages.TurnStarted{}), messages.TypeOf(&messages.TurnEnded{}),
	messages.TypeOf(&messages.RunEnded{}), messages.TypeOf(&messages.SessionCreated{}),
}

// Runs yields the runs of a log, first or latest first. Unless from is 0, it begins with
// the run that starts at that seq, and yields nothing if there is none.
func Runs(ctx context.Context, db store.Store, head store.Head, from uint64, latestFirst bool) iter.Seq2[messages.Run, error] {
	return func(yield func(messages.Run, error) bool) {
		if from > head.Seq {
			return
		}
		l, start := log{db, head}, from
		rewinds, err := l.rewindsAfter(ctx, 0)
		if err == nil && (from != 0 || latestFirst) {
			start, err = l.startOfRun(ctx, cmp.Or(from, head.Seq))
		}
		if err == nil && (from != 0 && start != from || latestFirst && start == 0) {
			return
		}
		for err == nil {
			var run messages.Run
			run, err = l.nextRun(ctx, max(start, 1)-1)
			if err != nil {
				break
			}
			if kept := keptThrough(rewinds, run.EndSeq); kept < run.EndSeq {
				run.RewoundFrom = kept + 1
			}
			if run.Seq == 0 || !yield(run, nil) {
				return
			}
			start = run.EndSeq + 1
			if latestFirst {
				start, err = l.startOfRun(ctx, run.Seq-1)
			}
			if err == nil && start <= 1 {
				return
			}
		}
		yield(messages.Run{}, err)
	}
}

// nextRun returns the first run that starts after a seq, which must not lie inside one. Without any, its Seq is 0.
func (l log) nextRun(ctx context.Context, after uint64) (run messages.Run, _ error) {
	// A fork's copy of a log ends with a turn, so that turn's end must do for its run's.
	var lastTurn messages.Run
	for record, err := range l.forward(ctx, after) {
		event, err := bound(record, err)
		if err != nil {
			return run, err
		}
		switch data := event.Data.(type) {
		case *messages.TurnStarted:
			if run.Seq == 0 {
				run.RunStart = messages.RunStart{Seq: event.Seq, StartedAt: event.Time}
			}
		case *messages.TurnEnded:
			end := &messages.RunEnded{Run: data.Run, Reason: data.Reason, Error: data.Error, Output: data.Output}
			lastTurn = messages.Run{RunStart: run.RunStart, End: end, EndSeq: event.Seq, EndedAt: event.Time}
		case *messages.SessionCreated:
			if run.Seq != 0 {
				return lastTurn, nil
			}
		default:
		}
		if end := messages.EndOfRun(event.Data); end != nil && run.Seq != 0 {
			run.End, run.EndSeq, run.EndedAt = end, event.Seq, event.Time
			break
		}
	}
	return run, nil
}

// startOfRun returns the start of the latest run that begins at or before a seq, or 0 if none does.
func (l log) startOfRun(ctx context.Context, through uint64) (start uint64, _ error) {
	for record, err := range history.Backward(ctx, l.db, l.head.Key, through) {
		event, err := bound(record, err)
		if err != nil {
			return 0, err
		}
		_, created := event.Data.(*messages.SessionCreated)
		if start != 0 && (created || messages.EndOfRun(event.Data) != nil) {
			return start, nil
		}
		if _, started := event.Data.(*messages.TurnStarted); started {
			start = event.Seq
		}
	}
	return start, nil
}

// bound decodes a record that may begin or end a run. For any other, the event has no data.
func bound(record messages.Record, err error) (messages.Event, error) {
	if err != nil || !slices.Contains(bounds, record.Type) {
		return messages.Event{}, err
	}
	return record.Event()
}

// RunMessages yields the messages of a run in order, without those that were rewound. It holds no more of them than one step has.
func RunMessages(ctx context.Context, db store.Store, head store.Head, run messages.Run) iter.Seq2[messages.Message, error] {
	return func(yield func(messages.Message, error) bool) {
		head.Seq = min(head.Seq, cmp.Or(run.EndSeq, head.Seq))
		fold := &Fold{SessionID: head.Key.ID}
		flush := func() bool {
			done := slices.DeleteFunc(fold.Messages, func(message messages.Message) bool {
				return run.RewoundFrom != 0 && message.Seq >= run.RewoundFrom
			})
			fold.Messages = nil
			return !slices.ContainsFunc(done, func(message messages.Message) bool { return !yield(message, nil) })
		}
		for record, err := range (log{db, head}).forward(ctx, run.Seq-1) {
			var event messages.Event
			if err == nil && (kinds[record.Type] != ignored || slices.Contains(bounds, record.Type)) {
				event, err = record.Event()
			}
			if err != nil {
				yield(messages.Message{}, err)
				return
			}
			if kinds[record.Type] == addsMessage && !fold.hasOpenCall() && !flush() {
				return
			}
			fold.Apply(event)
			// A run that was open when it was read may have ended since.
			if messages.EndOfRun(event.Data) != nil {
				break
			}
		}
		flush()
	}
}
