package troupe

import (
	"context"

	"troupe/messages"
)

// Await waits for what becomes of an accepted message: its turn ends or asks a
// question, or it is removed. It reads the log, so it can be called at any later time.
func (t *Tenant) Await(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error) {
	answer := messages.Answer{Accepted: accepted, Content: []messages.Block{}}
	events := t.follow(ctx, id, accepted.Seq,
		&messages.InboxRemoved{}, &messages.UserMessage{}, &messages.AssistantMessage{},
		&messages.QuestionAsked{}, &messages.SubagentQuestions{}, &messages.TurnEnded{})
	for event, err := range events {
		if err != nil {
			return answer, err
		}
		if settle(&answer, event.Data) {
			break
		}
	}
	if len(answer.Questions) > 0 {
		t.addOpenQuestions(ctx, id, &answer)
	}
	return answer, nil
}

// settle adds an event to an answer, and reports whether that completes it.
func settle(answer *messages.Answer, data messages.Payload) bool {
	claimed := answer.Turn != 0
	// A steer belongs to the running turn even before a step has claimed it.
	inTurn := claimed || answer.Placement == messages.PlacedSteering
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
	case *messages.QuestionAsked:
		if inTurn {
			answer.Questions = []messages.Question{messages.Question(*data)}
		}
	case *messages.SubagentQuestions:
		if inTurn {
			answer.Questions = data.Questions
		}
	case *messages.TurnEnded:
		if claimed {
			answer.Reason, answer.Error = data.Reason, data.Error
		}
	}
	return answer.Removed || answer.Reason != "" || len(answer.Questions) > 0
}

// addOpenQuestions adds those that were asked along with the first, if they are still open.
func (t *Tenant) addOpenQuestions(ctx context.Context, id string, answer *messages.Answer) {
	if view, err := t.Get(ctx, id); err == nil && len(view.Questions) > 0 {
		answer.Questions = view.Questions
	}
}
