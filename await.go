package troupe

import (
	"context"
	"slices"

	"troupe/internal/history"
	"troupe/messages"
)

// Await waits for what becomes of an accepted message: its turn ends or has an open
// question, or it is removed. It reads the log, so it can be called at any later
// time, and again once the question is answered.
func (t *Tenant) Await(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error) {
	answer := messages.Answer{Accepted: accepted, Content: []messages.Block{}}
	events := t.follow(ctx, id, accepted.Seq,
		&messages.InboxRemoved{}, &messages.UserMessage{}, &messages.AssistantMessage{}, &messages.UsageAdded{}, &messages.TurnEnded{},
		&messages.QuestionAsked{}, &messages.SubagentQuestions{}, &messages.MailSent{})
	// No stored event up to looked has left a question open.
	at, looked := accepted.Seq, accepted.Seq
	for event, err := range events {
		at = max(at, event.Seq)
		if err == nil && mayAsk(&answer, event.Data) && (event.Seq == 0 || event.Seq > looked) {
			answer.Questions, looked, err = t.openQuestions(ctx, id, at)
		}
		if err != nil || settle(&answer, event.Data) {
			return answer, err
		}
	}
	return answer, nil
}

// mayAsk reports whether an event can mean that the answer's turn has a question.
// A child's questions are not in this log, but the mail that sets it to work is.
func mayAsk(answer *messages.Answer, data messages.Payload) bool {
	switch data := data.(type) {
	case *messages.QuestionAsked, *messages.MailSent:
	case *messages.SubagentQuestions:
		if len(data.Questions) == 0 {
			return false
		}
	default:
		return false
	}
	// A steer belongs to the running turn even before a step has claimed it.
	return answer.Turn != 0 || answer.Placement == messages.PlacedSteering
}

// settle adds an event to an answer, and reports whether the answer is complete.
func settle(answer *messages.Answer, data messages.Payload) bool {
	claimed := answer.Turn != 0
	switch data := data.(type) {
	case *messages.InboxRemoved:
		answer.Removed = data.MessageID == answer.MessageID
	case *messages.UserMessage:
		if data.MessageID == answer.MessageID {
			answer.Turn = data.Turn
		}
	case *messages.AssistantMessage:
		if claimed {
			answer.Text, answer.Content, answer.Usage = messages.TextOf(data.Content), data.Content, answer.Usage.Plus(data.Usage)
		}
	case *messages.UsageAdded:
		if claimed {
			answer.Usage = answer.Usage.Plus(data.Usage)
		}
	case *messages.TurnEnded:
		if claimed {
			answer.Reason, answer.Error = data.Reason, data.Error
		}
	default:
		// Other events add nothing to an answer.
	}
	return answer.Removed || answer.Reason != "" || len(answer.Questions) > 0
}

// openQuestions returns those of a session and its descendants, unless the turn
// that ran at seq has ended, and how much of the log that takes into account.
func (t *Tenant) openQuestions(ctx context.Context, id string, seq uint64) (_ []messages.Question, looked uint64, _ error) {
	view, err := t.Get(ctx, id)
	if err != nil || len(view.Questions) == 0 {
		return nil, view.Seq, err
	}
	target, err := t.resolve(ctx, id, keyOnly)
	if err != nil {
		return nil, 0, err
	}
	endsTurn := func(record messages.Record) bool { return record.Type == messages.TypeOf(&messages.TurnEnded{}) }
	for page, err := range history.Pages(ctx, t.host.store, target.Key, seq, view.Seq) {
		if err != nil {
			return nil, 0, t.refuse(id, err)
		}
		if i := slices.IndexFunc(page, endsTurn); i >= 0 {
			return nil, page[i].Seq, nil
		}
	}
	return view.Questions, view.Seq, nil
}
