// Package askuser lets the model put a question to a person.
package askuser

import (
	"errors"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// Feature has no state: the kernel keeps the open questions.
type Feature struct{ feature.Base }

type arguments struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty" jsonschema:"Suggested answers"`
}

// Tools implements [feature.Feature].
func (*Feature) Tools() []*feature.Tool {
	return []*feature.Tool{feature.NewTool(feature.Tool{
		ToolSpec: messages.ToolSpec{
			Name:        "ask_user_question",
			Description: "Ask the user a question and wait for the answer. Use it only when you can't go on without one.",
			ReadOnly:    true,
		},
		CheckAnswer: func(answer *messages.Respond) *messages.Error {
			if messages.Blank(answer.Text) || len(answer.Content) > 0 {
				return messages.Invalid(`this question takes "text" that is not blank`)
			}
			return nil
		},
		Answer: func(_ feature.Feature, _ *feature.Session, answer *messages.Respond) []messages.Block {
			return blocks.Textf("%s", answer.Text)
		},
	}, (*Feature).ask)}
}

func (*Feature) ask(s *feature.Session, callID string, arguments arguments) (string, error) {
	if messages.Blank(arguments.Question) {
		return "", errors.New("the question is blank")
	}
	s.Ask(messages.Question{Kind: messages.AskInput, CallID: callID, Question: arguments.Question, Options: arguments.Options})
	return "", feature.ErrUnderWay
}
