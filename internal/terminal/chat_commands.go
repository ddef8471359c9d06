package terminal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"troupe/messages"
	"troupe/registry"
)

// localCommand is run by the chat, not by the host. One that sends nothing leaves
// the attached files where they are.
type localCommand struct {
	name, hint, description string
	// run returns an error only to end the chat.
	run func(ctx context.Context, c *chat, args string) error
}

func localCommands() []localCommand {
	return []localCommand{
		{"attach", "FILE…", "Attach files to the next message; or drop them here", attachFiles},
		{"detach", "[NUMBER]", "Remove one attached file, or all", detachFiles},
		{"steer", "TEXT", "Have the running turn read this at its next step", sendAs(messages.Steer)},
		{"queue", "TEXT", "Send this for the next turn, even past an open question", sendAs(messages.Queue)},
		{"fail", "REASON", "Answer a call of your tool with an error", failCall},
		{"rewind", "[TEXT]", "Take back your last message and its answer, or replace it", rewindLast(false)},
		{"again", "", "Have your last message answered anew", rewindLast(true)},
		{"stop", "", "Cancel the turn and subagents, and take back what waits", stopAll},
		{"help", "", "Show this list", showHelp},
		{"quit", "", "Leave; the session goes on", func(context.Context, *chat, string) error { return errQuit }},
	}
}

const keysHelp = `Enter sends, or queues while a turn runs. Alt-Enter steers. Ctrl-C cancels.
Ctrl-J breaks the line, Up recalls one, Tab completes a command, Ctrl-D leaves.`

// findLocal lets a host's command of the same name win.
func (c *chat) findLocal(line string) (*localCommand, string) {
	name, args, ok := registry.ParseCommand(line)
	if !ok || slices.ContainsFunc(c.commands, func(command messages.CommandInfo) bool { return command.Name == name }) {
		return nil, ""
	}
	for _, command := range localCommands() {
		if command.name == name {
			return &command, args
		}
	}
	return nil, ""
}

func (c *chat) commandNames() []string {
	var names []string
	for _, command := range c.commands {
		names = append(names, "/"+printable(command.Name))
	}
	for _, command := range localCommands() {
		names = append(names, "/"+command.name)
	}
	return names
}

func attachFiles(_ context.Context, c *chat, args string) error {
	if args == "" {
		c.fail(errors.New("name the files, as in /attach photo.jpg"))
	} else {
		c.attach(splitPaths(args))
	}
	return nil
}

func detachFiles(_ context.Context, c *chat, args string) error {
	n, err := strconv.Atoi(args)
	switch {
	case args == "":
		c.attached = nil
	case err != nil || n < 1 || n > len(c.attached):
		c.fail(fmt.Errorf("there is no attached file number %.20q", args))
	default:
		c.attached = slices.Delete(c.attached, n-1, n)
	}
	if len(c.attached) == 0 {
		c.screen.note("· nothing is attached")
	} else {
		c.screen.note("· still attached: %s", c.attachedNames())
	}
	return nil
}

func sendAs(mode messages.Mode) func(context.Context, *chat, string) error {
	return func(ctx context.Context, c *chat, text string) error {
		c.sendMessage(ctx, mode, text)
		return nil
	}
}

func failCall(ctx context.Context, c *chat, reason string) error {
	if c.asked == nil || c.asked.Kind != messages.AskTool {
		c.fail(errors.New("no call of your tool waits for a result"))
	} else {
		c.sendAnswer(ctx, draft{reason, c.attached}, true)
	}
	return nil
}

func rewindLast(resend bool) func(context.Context, *chat, string) error {
	return func(ctx context.Context, c *chat, text string) error {
		request := messages.RewindRequest{Resend: resend, Content: draft{text, c.attached}.parts()}
		c.send(ctx, sending{}, func(ctx context.Context) error { return c.rewind(ctx, request) })
		return nil
	}
}

func stopAll(ctx context.Context, c *chat, _ string) error {
	c.screen.echo("/stop")
	c.stop(ctx, true)
	return nil
}

func showHelp(_ context.Context, c *chat, _ string) error {
	var lines []string
	add := func(name, hint, description string) {
		const column = 20
		usage := strings.TrimSpace("/" + name + " " + hint)
		if len(usage) >= column {
			lines, usage = append(lines, usage), ""
		}
		lines = append(lines, fmt.Sprintf("%-*s%s", column, usage, description))
	}
	for _, command := range c.commands {
		hint, description := "", command.Description
		if command.Input != nil {
			hint = command.Input.Hint
		}
		switch {
		case command.TakesImages() && command.TakesFiles():
			hint += " (takes images and files)"
		case command.TakesImages():
			hint += " (takes images)"
		case command.TakesFiles():
			hint += " (takes files)"
		}
		add(command.Name, hint, description)
	}
	for _, command := range localCommands() {
		add(command.name, command.hint, command.description)
	}
	c.screen.echo("/help")
	c.showOutput(strings.Join(append(lines, "", keysHelp), "\n"))
	return nil
}
