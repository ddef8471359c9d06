package timeline

import (
	"context"
	"iter"
	"slices"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// stretch is the events of a log with after < seq <= through.
type stretch struct{ after, through uint64 }

// run is the stretch from the end of one run to the end of the next, or to the end of the log.
type run struct {
	stretch
	number int
	// end is nil while the run goes on.
	end            *messages.RunEnded
	earlier, later bool
}

// findRun returns the run with a number or, for 0, the latest. It reads the log from its end.
// A run exists from its first turn on, as [messages.Session.Run] does.
// A fork has only its own runs, since the children in those that it copied are another session's.
func findRun(ctx context.Context, db store.Store, head store.Head, number int) (run, error) {
	found, begun := run{stretch: stretch{through: head.Seq}}, false
	for event, err := range backward(ctx, db, head.Key, head.Seq,
		&messages.SessionCreated{}, &messages.RunEnded{}, &messages.TurnStarted{}, &messages.TurnEnded{}) {
		if err != nil {
			return run{}, err
		}
		previous, _ := event.Data.(*messages.RunEnded)
		if previous == nil && !beginsRuns(event.Data) {
			_, isTurn := event.Data.(*messages.TurnStarted)
			begun = begun || isTurn
			continue
		}
		if begun && found.end == nil {
			found.number, err = nextRun(ctx, db, head.Key, event.Seq)
		}
		if err != nil || begun && (number == 0 || number == found.number) {
			found.after, found.earlier = event.Seq, previous != nil
			return found, err
		}
		if previous == nil || previous.Run < number {
			break
		}
		found, begun = run{stretch: stretch{through: event.Seq}, number: previous.Run, end: previous, later: begun}, true
	}
	if number == 0 {
		return run{}, messages.Errorf(messages.RunNotFound, "this session has had no run yet; send it a message")
	}
	return run{}, messages.Errorf(messages.RunNotFound, "this session has no run %d of its own", number)
}

// beginsRuns reports whether no run of the session lies before an event.
func beginsRuns(data messages.Payload) bool {
	switch data := data.(type) {
	case *messages.SessionCreated:
		return true
	case *messages.TurnEnded:
		// The version that logged this turn had no runs.
		return data.Run == 0
	default:
		return false
	}
}

func setsToWork(data messages.Payload) bool {
	switch data := data.(type) {
	case *messages.TurnStarted:
		return true
	case *messages.MailSent:
		return givesWork(data.Kind)
	default:
		return false
	}
}

func givesWork(kind messages.MailKind) bool {
	return kind == messages.MailStart || kind == messages.MailMessage
}

// nextRun returns the number of the run that follows an event. A fork counts on from its source.
func nextRun(ctx context.Context, db store.Store, key messages.Key, seq uint64) (int, error) {
	for event, err := range backward(ctx, db, key, seq, &messages.TurnEnded{}) {
		if err != nil {
			return 0, err
		}
		if end, ok := event.Data.(*messages.TurnEnded); ok {
			return end.Run + 1, nil
		}
	}
	return 1, nil
}

// backward yields, from through down, the events that have the type of one of the examples. It decodes no other.
func backward(ctx context.Context, db store.Store, key messages.Key, through uint64, examples ...messages.Payload) iter.Seq2[messages.Event, error] {
	return func(yield func(messages.Event, error) bool) {
		for record, err := range history.Backward(ctx, db, key, through) {
			var event messages.Event
			if err == nil && !slices.ContainsFunc(examples, func(example messages.Payload) bool { return messages.TypeOf(example) == record.Type }) {
				continue
			}
			if err == nil {
				event, err = record.Event()
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}
