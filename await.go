package troupe

import (
	"context"
	"encoding/json"
	"slices"

	"troupe/actors/session"
	"troupe/internal/access"
	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/internal/toolschema"
	"troupe/messages"
)

// Await waits for what becomes of an accepted message: its turn ends or has an open
// question, or it is removed. It reads the log, so it can be called at any later
// time, and again once the question is answered.
func (t *Tenant) Await(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error) {
	return t.await(ctx, id, &outcome{Answer: messages.Answer{Accepted: accepted}})
}

// AwaitRun is like [Tenant.Await], but waits for the end of the message's run: until the session
// is idle and no descendant works. Any open question in the tree ends the wait too.
// The answer has the last turn's text and reason, and the usage of the whole run.
func (t *Tenant) AwaitRun(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error) {
	return t.await(ctx, id, &outcome{Answer: messages.Answer{Accepted: accepted}, wholeRun: true})
}

// outcome is an answer that is being read from a log.
type outcome struct {
	messages.Answer
	wholeRun bool
	// schema is the message's own output schema, and value the latest turn's value that fits it.
	schema, value json.RawMessage
}

func (t *Tenant) await(ctx context.Context, id string, answer *outcome) (messages.Answer, error) {
	answer.Content = []messages.Block{}
	// The message's own event is read too, as the moment to look for questions that were open before it.
	after := max(answer.Seq, 1) - 1
	events := t.follow(ctx, id, after, &messages.InboxAdded{}, &messages.RunEnded{},
		&messages.InboxRemoved{}, &messages.UserMessage{}, &messages.AssistantMessage{}, &messages.UsageAdded{}, &messages.TurnEnded{},
		&messages.CompactionEnded{}, &messages.QuestionAsked{}, &messages.SubagentQuestions{}, &messages.MailSent{})
	// No stored event up to looked has left a question open.
	at, looked := after, after
	for event, err := range events {
		at = max(at, event.Seq)
		if err == nil && answer.mayAsk(event.Data) && (event.Seq == 0 || event.Seq > looked) {
			answer.Questions, looked, err = t.openQuestions(ctx, id, at, answer.endType())
			answer.Questions = slices.DeleteFunc(answer.Questions, t.cannotAnswer)
		}
		if err != nil || answer.settle(event.Data) {
			return answer.Answer, err
		}
	}
	return answer.Answer, nil
}

// cannotAnswer reports whether a question is for someone else, and so does not end the caller's wait.
func (t *Tenant) cannotAnswer(question messages.Question) bool {
	return t.user != store.NoUser && !access.MayAnswer(question)
}

// endType returns the type of the event that ends the wait.
func (o *outcome) endType() string {
	if o.wholeRun {
		return messages.TypeOf(&messages.RunEnded{})
	}
	return messages.TypeOf(&messages.TurnEnded{})
}

// mayAsk reports whether an event can mean that the answer's turn has a question.
// A child's questions are not in this log, but the mail that sets it to work is.
func (o *outcome) mayAsk(data messages.Payload) bool {
	switch data := data.(type) {
	case *messages.InboxAdded:
		return o.wholeRun && data.MessageID == o.MessageID
	case *messages.QuestionAsked, *messages.MailSent:
	case *messages.SubagentQuestions:
		if len(data.Questions) == 0 {
			return false
		}
	default:
		return false
	}
	// A steer belongs to the running turn even before a step has claimed it.
	return o.wholeRun || o.Turn != 0 || o.Placement == messages.PlacedSteering
}

// settle adds an event to an answer, and reports whether the answer is complete.
func (o *outcome) settle(data messages.Payload) bool {
	claimed := o.Turn != 0
	switch data := data.(type) {
	case *messages.InboxRemoved:
		o.Removed = data.MessageID == o.MessageID
	case *messages.UserMessage:
		if data.MessageID == o.MessageID {
			o.Turn, o.schema = data.Turn, data.OutputSchema
		}
	case *messages.AssistantMessage:
		if claimed {
			o.Text, o.Content, o.Usage = messages.TextOf(data.Content), data.Content, o.Usage.Plus(data.Usage)
		}
	case *messages.UsageAdded, *messages.CompactionEnded:
		if claimed {
			_, usage := session.Used(data)
			o.Usage = o.Usage.Plus(usage)
		}
	case *messages.TurnEnded:
		if o.fits(data.Output) {
			o.value = data.Output
		}
		// A turn from before there were runs has no run/end after it.
		if claimed && (!o.wholeRun || data.Run == 0) {
			o.Reason, o.Error, o.Output = data.Reason, data.Error, data.Output
		}
	case *messages.RunEnded:
		if claimed {
			if data.Text != o.Text {
				// The last turn had no reply.
				o.Content = []messages.Block{}
			}
			o.Reason, o.Error, o.Text, o.Output, o.Usage = data.Reason, data.Error, data.Text, data.Output, data.Usage
		}
	default:
		// Other events add nothing to an answer.
	}
	if o.Reason == messages.EndCompleted && o.schema != nil {
		o.keepOwnValue()
	}
	return o.Removed || o.Reason != "" || len(o.Questions) > 0
}

func (o *outcome) fits(value json.RawMessage) bool {
	if o.schema == nil || value == nil {
		return false
	}
	checker, err := toolschema.NewExactChecker(o.schema)
	return err == nil && checker.Check(value) == nil
}

// keepOwnValue sees that a message with a schema is answered with no value but one that
// fits it. Later messages join its turn or its run, and may ask for something else.
func (o *outcome) keepOwnValue() {
	if o.value == nil && o.Output != nil {
		o.Reason, o.Error = messages.EndError, &messages.Failure{
			Kind: messages.FailureInvalidOutput, Message: "a later message's output schema replaced this one's before it had its value; ask again",
		}
	}
	o.Output = o.value
}

// openQuestions returns those of a session and its descendants, unless an event of the
// type end has come after seq, and how much of the log that takes into account.
func (t *Tenant) openQuestions(ctx context.Context, id string, seq uint64, end string) (_ []messages.Question, looked uint64, _ error) {
	view, err := t.get(ctx, id)
	if err != nil || len(view.Questions) == 0 {
		return nil, view.Seq, err
	}
	target, err := t.resolve(ctx, id, keyOnly)
	if err != nil {
		return nil, 0, err
	}
	ends := func(record messages.Record) bool { return record.Type == end }
	for page, err := range history.Pages(ctx, t.host.store, target.Key, seq, view.Seq) {
		if err != nil {
			return nil, 0, t.refuse(id, err)
		}
		if i := slices.IndexFunc(page, ends); i >= 0 {
			return nil, page[i].Seq, nil
		}
	}
	return view.Questions, view.Seq, nil
}
