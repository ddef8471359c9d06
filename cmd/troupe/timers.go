package main

import (
	"context"
	"time"

	"troupe/internal/terminal"
	"troupe/messages"
)

type timersCommand struct {
	Add    addTimerCommand    `cmd:"" help:"Have a message sent later, and print the timer's id."`
	List   listTimersCommand  `cmd:"" help:"List a session's timers."`
	Remove removeTimerCommand `cmd:"" help:"Remove a timer."`
}

type addTimerCommand struct {
	Text []string `arg:"" optional:"" help:"The message. A - stands for standard input, which is also read if there is no text."`
	sessionFlags
	At       time.Time     `xor:"when" required:"" help:"Fire once at this time, such as 2030-01-02T09:00:00+01:00." placeholder:"TIME"`
	After    time.Duration `xor:"when" required:"" help:"Fire once after this long, such as 90m." placeholder:"DURATION"`
	Cron     string        `xor:"when" required:"" help:"Fire whenever this matches, such as \"30 9 * * mon-fri\"." placeholder:"EXPRESSION"`
	Timezone string        `help:"The zone of --cron, such as Europe/Paris (default: UTC)." placeholder:"ZONE"`
	Fresh    bool          `help:"Send the message to a new session each time, with this one's settings."`
	hostFlags
}

func (c *addTimerCommand) Run(ctx context.Context) error {
	request := messages.TimerRequest{At: c.At, Cron: c.Cron, Timezone: c.Timezone, Fresh: c.Fresh}
	if c.After != 0 {
		request.At = time.Now().Add(c.After)
	}
	options := terminal.PromptOptions{Session: c.Session, Agent: c.Agent, Model: c.Model, User: c.User, Words: c.Text}
	return terminal.AsExit(terminal.SetTimer(ctx, c.target(), options, request, stdio))
}

type listTimersCommand struct {
	Session string `arg:"" help:"The session's id."`
	hostFlags
}

func (c *listTimersCommand) Run(ctx context.Context) error {
	return terminal.AsExit(terminal.Timers(ctx, c.target(), c.Session, stdio))
}

type removeTimerCommand struct {
	Timer string `arg:"" help:"The timer's id."`
	hostFlags
}

func (c *removeTimerCommand) Run(ctx context.Context) error {
	return terminal.AsExit(terminal.RemoveTimer(ctx, c.target(), c.Timer, stdio))
}
