package goal

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

const commandName = "goal"

// Commands implements [feature.Feature].
func (*Feature) Commands() []feature.Command {
	return []feature.Command{{Run: runCommand, StartsWork: startsWork, CommandInfo: messages.CommandInfo{
		Name: commandName, Description: "Set an objective that the session works on until it is done",
		Input: &messages.CommandInput{Hint: "[OBJECTIVE | edit OBJECTIVE | pause | resume | clear]", Images: true, Files: true},
	}}}
}

func startsWork(call feature.CommandCall) bool {
	return !slices.Contains([]string{"", "pause", "clear"}, call.Args)
}

func runCommand(own feature.Feature, s *feature.Session, call feature.CommandCall) (_ string, err error) {
	f := own.(*Feature)
	switch word := call.Args; word {
	case "", "pause", "resume", "clear":
		if len(call.Attachments) > 0 {
			return "", call.RefuseAttachments("/goal " + cmp.Or(word, "without an objective"))
		}
		err = f.control(s, word)
	default:
		err = f.setByCommand(s, call)
	}
	return f.status(), err
}

func (f *Feature) control(s *feature.Session, word string) error {
	switch word {
	case "pause":
		return f.changePhase(s, messages.GoalPaused, "")
	case "resume":
		return f.resume(s, byCaller)
	case "clear":
		if f.Current != nil {
			s.Emit(&messages.GoalChanged{})
		}
	}
	return nil
}

func (f *Feature) setByCommand(s *feature.Session, call feature.CommandCall) error {
	change, objective := f.create, call.Args
	// With no goal to edit, "edit the README" is an objective.
	rest := strings.TrimLeftFunc(objective, func(r rune) bool { return !unicode.IsSpace(r) })
	if strings.TrimSuffix(objective, rest) == "edit" && (f.unfinished() || rest == "") {
		change, objective = f.edit, strings.TrimSpace(rest)
	}
	var references []messages.Block
	if len(call.Attachments) > 0 {
		// This message runs before the next round, so it must state the objective itself.
		what := "images"
		if blocks.HasFiles(call.Attachments) {
			what = "files"
		}
		references = append(slices.Clip(call.Attachments),
			messages.Text("Reference "+what+" for the goal objective."), messages.Text("The objective is:\n\n"+objective))
		if refusal := s.CheckMessage(references); refusal != nil {
			return refusal
		}
	}
	err := change(s, byCaller, objective)
	if err == nil && references != nil {
		s.Inbox.Add(messages.Queue, call.Message(references))
	}
	return err
}
