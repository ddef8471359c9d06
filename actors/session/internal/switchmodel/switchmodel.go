// Package switchmodel is the /model command.
package switchmodel

import (
	"fmt"
	"strings"

	"troupe/actors/session/internal/blocks"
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
	model, refusal := s.Offer.Model(call.Args)
	if refusal != nil {
		return "", refusal
	}
	if model.TextOnly() && s.Inbox.Holds(func(item messages.InboxItem) bool { return blocks.HasImages(item.Content) }) {
		return "", messages.Invalid("%s takes no images, and messages with images are waiting; remove them, or switch when they are answered", model.Name).
			Because(messages.ModelDoesNotSupportImages)
	}
	s.Update(&messages.SessionUpdated{Model: &model.Name, FollowsParent: new(false)})
	if model.TextOnly() && len(s.Transcript.Images) > 0 {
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
