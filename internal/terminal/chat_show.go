package terminal

import (
	"fmt"
	"strings"

	"troupe/messages"
)

func (c *chat) show(event messages.Event) {
	c.transcript.show(event.Data)
	switch data := event.Data.(type) {
	case *messages.InboxAdded:
		if data.Placement != messages.PlacedTranscript && data.Source.Person() {
			c.screen.note("· %s: %s", data.Placement, excerpt(describe(data.Content), excerptWidth))
		}
	case *messages.InboxRemoved:
		c.screen.note("· taken back: %s", excerpt(describe(data.Content), excerptWidth))
	case *messages.UserMessage:
		c.showMessage(data)
	case *messages.SessionRewound:
		c.screen.note("· rewound: the model no longer sees the message %s or any after it", data.MessageID)
	case *messages.CommandRun:
		c.screen.echo(strings.TrimSpace("/" + data.Name + " " + data.Args))
	case *messages.CommandDone:
		if data.Kind == messages.CommandSuccess {
			c.showOutput(data.Text)
		}
	case *messages.GoalChanged:
		if goal := data.Goal; goal != nil && goal.Phase != messages.GoalActive {
			c.screen.note("· the goal is %s", strings.TrimSuffix(string(goal.Phase)+": "+goal.BlockedReason, ": "))
		}
	case *messages.TurnEnded:
		if err := turnError(data.Reason, data.Error); err != nil {
			c.fail(err)
		}
	default:
		// The transcript shows the other events.
	}
}

func (c *chat) showMessage(message *messages.UserMessage) {
	switch text := describe(message.Content); message.Source {
	case messages.FromUser:
		c.screen.echo(text)
	case messages.FromGoal:
		first, _, _ := strings.Cut(text, "\n")
		c.screen.note("· %s", strings.TrimSuffix(first, ":"))
	case messages.FromCommand:
		c.screen.note("· /%s sends: %s", message.Sender, excerpt(text, excerptWidth))
	default:
		c.screen.note("· %s: %s", message.Source, excerpt(text, 2*excerptWidth))
	}
}

// showOutput keeps a command's output out of the middle of a reply.
func (c *chat) showOutput(text string) {
	if c.transcript.shown.Len() > 0 {
		c.screen.note("%s", text)
	} else {
		c.screen.answer(text)
	}
}

func (c *chat) fail(err error) {
	c.failure = err
	c.screen.alert("! %v", err)
}

func (c *chat) showStatus() {
	if c.editor == nil {
		return
	}
	pieces := []string{c.view.Model}
	add := func(applies bool, format string, args ...any) {
		if applies {
			pieces = append(pieces, fmt.Sprintf(format, args...))
		}
	}
	add(c.view.Plan.Active, "plan mode")
	if goal := c.view.Goal; goal != nil {
		add(goal.Phase != messages.GoalComplete, "goal %s", goal.Phase)
	}
	add(len(c.attached) > 0, "attached: %s", c.attachedNames())
	add(c.view.InboxSize > 0, "%d waiting", c.view.InboxSize)
	add(c.sending != nil, "sending")
	add(c.asked != nil, "your next line is the answer")
	add(c.asked == nil && c.view.Status == messages.Running, "working: Enter queues, Alt-Enter steers, Ctrl-C cancels")
	c.editor.SetStatus(printable(strings.Join(pieces, " · ")), c.busy())
}
