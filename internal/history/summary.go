package history

import (
	"context"

	"troupe/internal/store"
	"troupe/messages"
)

// maxHeadQuestions bounds the bytes of open questions in a head. Every commit rewrites
// the head, so a step with many questions would write them all again for each answer.
const maxHeadQuestions = 4 << 10

// ForHead returns a summary as a head holds it: without its questions if they are large.
func ForHead(summary messages.Session) messages.Session {
	const perQuestion = 128
	size := 0
	for _, q := range summary.Questions {
		size += perQuestion + len(q.Arguments) + len(q.Question) + len(q.Plan)
		for _, option := range q.Options {
			size += len(option)
		}
		if size > maxHeadQuestions {
			summary.Questions = []messages.Question{}
			break
		}
	}
	return summary
}

// Summary decodes the session that a head describes. It has no inbox, and may lack its questions.
func Summary(head store.Head) (messages.Session, error) {
	var summary messages.Session
	err := messages.Unmarshal(head.Summary, &summary)
	return summary, err
}

// LacksQuestions reports whether [ForHead] left a summary's questions out.
func LacksQuestions(summary *messages.Session) bool {
	return summary.Status == messages.Waiting && len(summary.Questions) == 0
}

// WithQuestions returns a head's summary with its questions, for which it may read the log.
// The session may have moved on by then.
func WithQuestions(ctx context.Context, db store.Store, key messages.Key, summary messages.Session) (messages.Session, error) {
	if !LacksQuestions(&summary) {
		return summary, nil
	}
	f, _, err := Load(ctx, db, key)
	if err != nil {
		return summary, err
	}
	return f.State.Summary(), nil
}

// WholeRun returns a summary's last run with its text and output, which only its event holds.
func WholeRun(ctx context.Context, db store.Store, key messages.Key, last *messages.LastRun) (*messages.LastRun, error) {
	if last == nil {
		return nil, nil
	}
	whole := *last
	err := Walk(ctx, db, key, last.Seq-1, last.Seq, func(record messages.Record) error {
		event, err := record.Event()
		if end, ok := event.Data.(*messages.RunEnded); ok {
			whole.RunEnded = *end
		}
		return err
	})
	return &whole, err
}

// SummaryAt returns a session as it was at seq, which is at most the head's.
func SummaryAt(ctx context.Context, db store.Store, head store.Head, seq uint64) (messages.Session, error) {
	summary, err := Summary(head)
	if err != nil || seq == head.Seq && !LacksQuestions(&summary) {
		return summary, err
	}
	var f Fold
	if err := Walk(ctx, db, head.Key, 0, seq, f.Apply); err != nil {
		return messages.Session{}, err
	}
	return f.State.Summary(), nil
}
