package session

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/settings"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

func (d *decision) Ask(question messages.Question) {
	question.QuestionID, question.SessionID = d.NextID(messages.QuestionItem), d.ID()
	if seconds := settings.QuestionTimeoutSeconds(&d.Settings); seconds > 0 {
		question.ExpiresAt = d.Now.Add(time.Duration(seconds) * time.Second)
	}
	d.Emit((*messages.QuestionAsked)(&question))
}

func openQuestion(d *decision, id string) (messages.Question, *messages.Error) {
	if i := d.questionIndex(id); i >= 0 {
		return d.Questions[i], nil
	}
	if callID, byCall := strings.CutPrefix(id, messages.CallQuestion); byCall {
		if i := slices.IndexFunc(d.Questions, func(q messages.Question) bool { return q.CallID == callID }); i >= 0 {
			return d.Questions[i], nil
		}
	}
	if d.Issued(id, messages.QuestionItem) {
		return messages.Question{}, messages.Errorf(messages.RequestConflict, "the question %s is already closed", id)
	}
	return messages.Question{}, messages.Errorf(messages.QuestionNotFound, "this session has no question %.80q", id)
}

// respond takes the first answer that suits the question. The kernel asks for
// approvals and for clients' results; any other question is a built-in tool's.
func respond(d *decision, answer *messages.Respond) (messages.QuestionAnswered, *messages.Error) {
	question, refusal := openQuestion(d, answer.QuestionID)
	if refusal != nil {
		return messages.QuestionAnswered{}, refusal
	}
	call := *d.Turn.call(question.CallID)
	refusal = cmp.Or(checkAnswer(question.Kind, call, answer),
		d.Limits.CheckText(len(answer.Text)+blocks.TextBytes(answer.Content)), d.session.CheckImages(answer.Content))
	if refusal != nil {
		return messages.QuestionAnswered{}, refusal
	}
	model, _ := d.Offer.Model(d.Settings.Model)
	if room := transcript.ResultRoom(model.ModelInfo); question.Kind != messages.AskTool && len(answer.Text) > room {
		return messages.QuestionAnswered{}, messages.Errorf(messages.RequestTooLarge,
			"the answer has %d bytes, and the model %s can take %d; shorten it, or switch with /model", len(answer.Text), model.Name, room)
	}
	answered := &messages.QuestionAnswered{QuestionID: question.QuestionID, Kind: question.Kind, Approve: answer.Approve, Text: answer.Text}
	d.Emit(answered)

	switch {
	case question.Kind == messages.AskApproval && *answer.Approve:
		// The call is now due, and is dispatched as the decision goes on.
	case question.Kind == messages.AskApproval:
		d.Finish(call.ID, messages.ToolDenied, blocks.Verdict("The user refused this call, so it did not run.", answer.Text))
	case question.Kind == messages.AskTool:
		finishForClient(d, call.ID, answer)
	default:
		tool := findBuiltin(call.Name)
		d.Finish(call.ID, "", tool.Answer(tool.feature(d), &d.session, answer))
	}
	return *answered, nil
}

// checkAnswer refuses an answer of which any part would be lost.
func checkAnswer(kind messages.QuestionKind, call openCall, answer *messages.Respond) *messages.Error {
	switch hasText := !messages.Blank(answer.Text); kind {
	case messages.AskApproval:
		if answer.Approve == nil || len(answer.Content) > 0 || hasText && *answer.Approve {
			return messages.Invalid(`this question takes "approve" and, with a refusal, "text"`)
		}
	case messages.AskTool:
		if answer.Content == nil && !hasText {
			return messages.Invalid(`this question takes "content": the tool's result`)
		}
	default:
		return findBuiltin(call.Name).CheckAnswer(answer)
	}
	return nil
}

func finishForClient(d *decision, callID string, answer *messages.Respond) {
	content := answer.Content
	if !messages.Blank(answer.Text) {
		content = append(blocks.Textf("%s", answer.Text), content...)
	}
	var code messages.ToolCode
	if answer.IsError {
		code = messages.ToolFailed
	}
	d.Finish(callID, code, content)
}
