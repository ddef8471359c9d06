// Package switchmodel is the /model command.
package switchmodel

import (
	"fmt"
	"strings"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// Feature has no state: the model is one of the session's settings.
type Feature struct{ feature.Base }

// Commands implements [feature.Feature].
func (*Feature) Commands() []feature.Command {
	return []feature.Command{{Run: run, CommandInfo: messages.CommandInfo{
		Name: "model", Description: "List the models, or switch to one from the next step",
		Input: &messages.CommandInput{Hint: "[NAME]"},
	}}}
}

func run(_ feature.Feature, s *feature.Session, call feature.CommandCall) (string, error) {
	if call.Args == "" {
		return list(s), nil
	}
	if refusal := s.CheckModel(call.Args); refusal != nil {
		return "", refusal
	}
	model, _ := s.Offer.Model(call.Args)
	s.Update(&messages.SessionUpdated{Model: &model.Name, FollowsParent: new(false)})
	if model.TextOnly() && s.Transcript.HasImages() {
		return fmt.Sprintf("Switched to %s. It takes no images, so it gets notes in place of the earlier ones.", model.Name), nil
	}
	return fmt.Sprintf("Switched to %s.", model.Name), nil
}

func list(s *feature.Session) string {
	var lines []string
	for _, model := range s.Offer.Models() {
		line := model.Name
		if model.TextOnly() {
			line += " (text only)"
		}
		if model.Name == s.Settings.Model {
			line += " (current)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
