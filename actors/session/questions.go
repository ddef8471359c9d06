package session

import (
	"errors"
	"slices"

	"troupe/messages"
)

type askUserArguments struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty" jsonschema:"Suggested answers"`
}

var askUserTool = newBuiltin(builtin{ToolSpec: messages.ToolSpec{
	Name:        "ask_user_question",
	Description: "Ask the user a question and wait for the answer. Use it only when you can't go on without one.",
	ReadOnly:    true,
}}, func(d *decision, callID string, arguments askUserArguments) (string, error) {
	if messages.Blank(arguments.Question) {
		return "", errors.New("the question is blank")
	}
	d.ask(messages.Question{Kind: messages.AskInput, CallID: callID, Question: arguments.Question, Options: arguments.Options})
	return "", errUnderWay
})

func (d *decision) ask(question messages.Question) {
	question.QuestionID, question.SessionID = d.nextID(messages.QuestionItem), d.ID()
	d.emit((*messages.QuestionAsked)(&question))
}

func (s *State) questionIndex(id string) int {
	return slices.IndexFunc(s.Questions, func(q messages.Question) bool { return q.QuestionID == id })
}

func (d *decision) openQuestion(id string) (messages.Question, *messages.Error) {
	if i := d.questionIndex(id); i >= 0 {
		return d.Questions[i], nil
	}
	if d.issued(id, messages.QuestionItem) {
		return messages.Question{}, messages.Errorf(messages.RequestConflict, "the question %s is already closed", id)
	}
	return messages.Question{}, messages.Errorf(messages.QuestionNotFound, "this session has no question %.80q", id)
}

// respond takes the first answer that suits the question.
func (d *decision) respond(answer *messages.Respond) (messages.QuestionAnswered, *messages.Error) {
	question, refusal := d.openQuestion(answer.QuestionID)
	if refusal == nil {
		refusal = d.checkAnswer(question.Kind, answer)
	}
	if refusal != nil {
		return messages.QuestionAnswered{}, refusal
	}
	answered := &messages.QuestionAnswered{QuestionID: question.QuestionID, Kind: question.Kind, Approve: answer.Approve, Text: answer.Text}
	d.emit(answered)

	approve := answer.Approve != nil && *answer.Approve
	switch question.Kind {
	case messages.AskApproval:
		if approve {
			d.dispatch(*d.call(question.CallID))
		} else {
			d.finish(question.CallID, messages.ToolDenied, verdict("The user refused this call, so it did not run.", answer.Text))
		}
	case messages.AskPlanReview:
		d.finish(question.CallID, "", verdict(d.reviewPlan(approve), answer.Text))
	case messages.AskInput:
		d.finish(question.CallID, "", say("%s", answer.Text))
	case messages.AskTool:
		d.finishForClient(question.CallID, answer)
	}
	return *answered, nil
}

// checkAnswer refuses an answer of which any part would be lost.
func (d *decision) checkAnswer(kind messages.QuestionKind, answer *messages.Respond) *messages.Error {
	approve, text, content := answer.Approve != nil, !messages.Blank(answer.Text), answer.Content != nil
	switch {
	case kind == messages.AskApproval && (!approve || len(answer.Content) > 0 || text && *answer.Approve):
		return invalid(`this question takes "approve" and, with a refusal, "text"`)
	case kind == messages.AskPlanReview && (!approve && !text || len(answer.Content) > 0):
		return invalid(`this question takes "approve", or "text" as feedback`)
	case kind == messages.AskInput && (!text || len(answer.Content) > 0):
		return invalid(`this question takes "text" that is not blank`)
	case kind == messages.AskTool && !content && !text:
		return invalid(`this question takes "content": the tool's result`)
	}
	if refusal := d.Limits.CheckText(len(answer.Text) + textBytes(answer.Content)); refusal != nil {
		return refusal
	}
	return d.checkImages(answer.Content)
}

func verdict(text, comment string) []messages.Block {
	if messages.Blank(comment) {
		return say("%s", text)
	}
	return say("%s The user says:\n%s", text, comment)
}

func (d *decision) finishForClient(callID string, answer *messages.Respond) {
	content := answer.Content
	if !messages.Blank(answer.Text) {
		content = append(say("%s", answer.Text), content...)
	}
	var code messages.ToolCode
	if answer.IsError {
		code = messages.ToolFailed
	}
	d.finish(callID, code, content)
}
