package terminal

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"troupe/messages"
)

// formatQuestion words a question for the user of the given session. It never shortens
// it, because users must see all of what they approve.
func formatQuestion(question messages.Question, sessionID string) string {
	who := "The model"
	if question.SessionID != sessionID {
		who = "The subagent " + question.SessionID
	}
	switch question.Kind {
	case messages.AskApproval:
		return fmt.Sprintf("? %s wants to run %s %s", who, question.Name, question.Arguments)
	case messages.AskPlanReview:
		return fmt.Sprintf("? %s proposes this plan:\n%s", who, question.Plan)
	case messages.AskTool:
		return fmt.Sprintf("? %s calls your tool %s %s", who, question.Name, question.Arguments)
	default:
		lines := []string{fmt.Sprintf("? %s asks: %s", who, question.Question)}
		for i, option := range question.Options {
			lines = append(lines, fmt.Sprintf("  %d. %s", i+1, option))
		}
		return strings.Join(lines, "\n")
	}
}

// howToAnswer describes what parseAnswer takes.
func howToAnswer(question messages.Question) string {
	switch {
	case question.Kind == messages.AskApproval:
		return "y runs it; n refuses, as does any other text, which the model reads"
	case question.Kind == messages.AskPlanReview:
		return "y approves; n or any other text sends it back as feedback"
	case question.Kind == messages.AskTool:
		return "type the result, which takes attached images too, or /fail REASON"
	case len(question.Options) > 0:
		return "type a number or your own answer"
	default:
		return "type your answer"
	}
}

// parseAnswer reads a draft as the answer to a question. Only a plain yes approves.
func parseAnswer(question messages.Question, d draft) (messages.AnswerRequest, error) {
	if question.Kind == messages.AskTool {
		return messages.AnswerRequest{Content: d.parts()}, nil
	}
	if len(d.attached) > 0 {
		return messages.AnswerRequest{}, errors.New("this question takes no images; /detach them, or send them with /steer")
	}
	word := strings.TrimSpace(d.text)
	if question.Kind == messages.AskInput {
		// If an option is itself a number, typing it picks that option and not the one at that position.
		if n, err := strconv.Atoi(word); err == nil && n >= 1 && n <= len(question.Options) && !slices.Contains(question.Options, word) {
			return messages.AnswerRequest{Text: question.Options[n-1]}, nil
		}
		return messages.AnswerRequest{Text: d.text}, nil
	}
	switch strings.ToLower(word) {
	case "y", "yes":
		return messages.AnswerRequest{Approve: new(true)}, nil
	case "n", "no":
		return messages.AnswerRequest{Approve: new(false)}, nil
	default:
		return messages.AnswerRequest{Approve: new(false), Text: d.text}, nil
	}
}
