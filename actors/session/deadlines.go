package session

import (
	"cmp"
	"slices"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

const (
	defaultLeaseSeconds = 5 * 60
	maxLeaseSeconds     = 24 * 60 * 60
)

// claim gives a call of a client's tool to the first client that asks for it.
func claim(d *decision, request *messages.Claim) (messages.QuestionClaimed, *messages.Error) {
	question, refusal := openQuestion(d, request.QuestionID)
	switch {
	case request.LeaseSeconds < 0 || request.LeaseSeconds > maxLeaseSeconds:
		refusal = messages.Invalid("leaseSeconds is %d; it must be from 1 to %d", request.LeaseSeconds, maxLeaseSeconds)
	case refusal != nil:
	case question.Kind != messages.AskTool:
		refusal = messages.Invalid("only a question of the kind tool can be claimed; answer this %s question directly", question.Kind)
	case !question.ClaimedUntil.IsZero():
		refusal = messages.Errorf(messages.RequestConflict, "the question %s is already claimed; leave its call to that client", question.QuestionID)
	}
	if refusal != nil {
		return messages.QuestionClaimed{}, refusal
	}
	lease := time.Duration(cmp.Or(request.LeaseSeconds, defaultLeaseSeconds)) * time.Second
	claimed := &messages.QuestionClaimed{QuestionID: question.QuestionID, ClaimedUntil: d.Now.Add(lease)}
	d.Emit(claimed)
	return *claimed, nil
}

// deadline returns when a question is closed unanswered, or the zero time.
func deadline(question *messages.Question) time.Time {
	return cmp.Or(question.ClaimedUntil, question.ExpiresAt)
}

func (s *State) firstDeadline() (first time.Time) {
	for i := range s.Questions {
		first = feature.Earliest(first, deadline(&s.Questions[i]))
	}
	return first
}

// isPast is false for the zero time, which stands for never.
func isPast(d *decision, at time.Time) bool { return !at.IsZero() && !d.Now.Before(at) }

// expireQuestions closes each question that was not answered in time. A client may have
// run a call of its tool all the same, so that is given to no other.
func expireQuestions(d *decision) {
	if !isPast(d, d.firstDeadline()) {
		return
	}
	for _, question := range slices.Clone(d.Questions) {
		if !isPast(d, deadline(&question)) {
			continue
		}
		d.Emit(&messages.QuestionAnswered{QuestionID: question.QuestionID, Kind: question.Kind, Cancelled: true, Expired: true})
		switch question.Kind {
		case messages.AskTool:
			d.Finish(question.CallID, messages.ToolOutcomeUnknown,
				blocks.Textf("The client did not answer this call in time. It may or may not have had its effect: check before you repeat it."))
		case messages.AskApproval:
			d.Finish(question.CallID, messages.ToolTimedOut, blocks.Textf("Nobody approved this call in time, so it did not run."))
		default:
			d.Finish(question.CallID, messages.ToolTimedOut, blocks.Textf("Nobody answered in time."))
		}
	}
}
