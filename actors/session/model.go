package session

import (
	"fmt"
	"strings"

	"troupe/messages"
)

var modelCommand = builtinCommand{
	CommandInfo: messages.CommandInfo{
		Name: "model", Description: "List the models, or switch to one from the next step",
		Input: &messages.CommandInput{Hint: "[NAME]"},
	},
	run: func(d *decision, call commandCall) (string, error) {
		if call.args == "" {
			return d.listModels(), nil
		}
		model, refusal := d.Offer.Model(call.args)
		if refusal != nil {
			return "", refusal
		}
		if model.TextOnly() && d.Inbox.holds(func(item messages.InboxItem) bool { return hasImages(item.Content) }) {
			return "", invalid("%s takes no images, and messages with images are waiting; remove them, or switch when they are answered", model.Name).
				Because(messages.ModelDoesNotSupportImages)
		}
		d.changeSettings(&messages.SessionUpdated{Model: &model.Name, FollowsParent: new(false)})
		if model.TextOnly() && len(d.Transcript.Images) > 0 {
			return fmt.Sprintf("Switched to %s. It takes no images, so it gets notes in place of the earlier ones.", model.Name), nil
		}
		return fmt.Sprintf("Switched to %s.", model.Name), nil
	},
}

func (d *decision) listModels() string {
	var lines []string
	for _, model := range d.Offer.Models() {
		line := model.Name
		if model.TextOnly() {
			line += " (text only)"
		}
		if model.Name == d.Settings.Model {
			line += " (current)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
