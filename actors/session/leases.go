package session

import (
	"cmp"
	"slices"
	"time"

	"troupe/actors/session/internal/blocks"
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

// expireLeases closes each call whose client has not answered in time. That client
// may have run it, so it is given to no other.
func expireLeases(d *decision) {
	if first := d.firstLeaseEnd(); first.IsZero() || d.Now.Before(first) {
		return
	}
	for _, question := range slices.Clone(d.Questions) {
		if question.ClaimedUntil.IsZero() || d.Now.Before(question.ClaimedUntil) {
			continue
		}
		d.Emit(&messages.QuestionAnswered{QuestionID: question.QuestionID, Kind: question.Kind, Cancelled: true, Expired: true})
		d.Finish(question.CallID, messages.ToolOutcomeUnknown,
			blocks.Textf("The client that took this call did not answer in time. It may or may not have had its effect: check before you repeat it."))
	}
}

// firstLeaseEnd returns the zero time if no question is claimed.
func (s *State) firstLeaseEnd() (first time.Time) {
	for i := range s.Questions {
		if end := s.Questions[i].ClaimedUntil; !end.IsZero() && (first.IsZero() || end.Before(first)) {
			first = end
		}
	}
	return first
}
