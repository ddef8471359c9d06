package usechat

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

// answer gives each open question the answer that the reply holds for it, and streams the rest of that reply.
// Whatever else the client has made of the reply is never read, apart from how many steps it shows.
func (c chat) answer(reply SentMessage) error {
	openerID, isReply := strings.CutPrefix(reply.ID, replyPrefix)
	_, seq, ok := messages.ParseItemID(openerID, messages.MessageItem)
	if !isReply || !ok || seq == 0 {
		return messages.Errorf(messages.MessageNotFound, "this chat has no reply %.80q; send a message of the user's", reply.ID)
	}
	parts, err := decodeParts(reply.Parts)
	if err == nil {
		err = c.giveAnswers(parts)
	}
	if err != nil {
		return err
	}
	shown := writer{stale: true}
	for _, part := range parts {
		if part.Type == stepStart {
			shown.steps++
		}
	}
	return c.stream(seq, follower{openerID: openerID, writer: shown})
}

// unsentAnswers returns the answers in the reply that precedes a new message. A page that
// does not send each answer as it is given leaves them there, for the next request to bring.
func unsentAnswers(history recent) []ChatPart {
	if len(history) < 2 || history[len(history)-2].Role != messages.RoleAssistant {
		return nil
	}
	// Only a forged reply can't be decoded, and it has no answers.
	parts, _ := decodeParts(history[len(history)-2].Parts)
	return slices.DeleteFunc(parts, func(part ChatPart) bool {
		return part.State != approvalResponded && (part.ProviderExecuted || !part.hasOutput())
	})
}

// giveAnswers answers each open question for which some parts of a reply hold an answer.
func (c chat) giveAnswers(parts []ChatPart) error {
	view, err := c.Caller.Get(c.Context(), c.sessionID)
	if err != nil {
		return err
	}
	for _, question := range view.Questions {
		answer, given := answerIn(parts, callIDOf(c.sessionID, question), question)
		if !given {
			continue
		}
		if question.Kind == messages.AskApproval && *answer.Approve && !messages.Blank(answer.Text) {
			return messages.Invalid("the approval has a reason, which the model would not be given; give one only with a refusal")
		}
		// A conflict means that the question has just been answered elsewhere, and the stream shows how.
		if _, err := c.Caller.Answer(c.Context(), c.sessionID, question.QuestionID, answer); err != nil && messages.CodeOf(err) != messages.RequestConflict {
			return err
		}
	}
	return nil
}

// answerIn returns the answer that the client has put in a reply's parts, if it has.
func answerIn(parts []ChatPart, callID string, question messages.Question) (messages.AnswerRequest, bool) {
	i := slices.IndexFunc(parts, func(part ChatPart) bool { return part.ToolCallID == callID })
	if i < 0 {
		return messages.AnswerRequest{}, false
	}
	part := parts[i]
	if takesApproval(question) {
		approval := part.Approval
		if approval == nil || approval.ID != question.QuestionID || approval.Approved == nil {
			return messages.AnswerRequest{}, false
		}
		return messages.AnswerRequest{Approve: approval.Approved, Text: approval.Reason}, true
	}
	text := part.ErrorText
	if part.State == outputAvailable {
		text = string(part.Output)
		if jsontext.Value(part.Output).Kind() == '"' {
			_ = messages.Unmarshal(part.Output, &text)
		}
	}
	answer := messages.AnswerRequest{Text: text}
	if question.Kind == messages.AskTool {
		answer = messages.AnswerRequest{Content: []messages.Part{{Type: messages.BlockText, Text: text}}, IsError: part.State == outputError}
	}
	return answer, part.hasOutput()
}

func (p *ChatPart) hasOutput() bool { return p.State == outputAvailable || p.State == outputError }

// cancelWait ends the turn that waits for some questions, which their reader has passed over.
func (c chat) cancelWait(questions []messages.Question) error {
	fromChild := slices.ContainsFunc(questions, func(question messages.Question) bool { return question.SessionID != c.sessionID })
	_, err := c.Caller.Cancel(c.Context(), c.sessionID, messages.CancelRequest{Descendants: fromChild})
	return err
}
