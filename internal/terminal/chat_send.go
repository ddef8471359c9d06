package terminal

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"troupe/internal/terminal/editor"
	"troupe/messages"
)

// sending is a write on its way. It has a goroutine of its own, so that a large
// upload or a slow command holds up neither the answer nor Ctrl-C.
type sending struct {
	done   chan error
	cancel context.CancelFunc
	// stops says that it is a cancel; any other write carries the attachments.
	// answers says that it answers a question.
	stops, answers bool
	// seq is the session's seq after the write. It is set before the result is sent on done.
	seq uint64
}

func (c *chat) read(ctx context.Context, input editor.Input) error {
	c.leaving = false
	if input.Files == nil {
		input.Files = droppedPaths(input.Text)
	}
	if input.Files != nil {
		c.attach(input.Files)
		return nil
	}
	if command, args := c.findLocal(input.Text); command != nil {
		return command.run(ctx, c, args)
	}
	d := draft{input.Text, c.attached}
	switch {
	case len(d.parts()) == 0:
	case isCommand(d.text):
		c.send(ctx, sending{}, func(ctx context.Context) error {
			_, err := c.command(ctx, d)
			return err
		})
	case input.Steer:
		c.sendMessage(ctx, messages.Steer, d.text)
	case c.asked != nil:
		c.sendAnswer(ctx, d, false)
	default:
		c.sendMessage(ctx, messages.Queue, d.text)
	}
	return nil
}

func (c *chat) sendMessage(ctx context.Context, mode messages.Mode, text string) {
	d := draft{text, c.attached}
	c.send(ctx, sending{}, func(ctx context.Context) error {
		_, err := c.prompt(ctx, mode, d)
		return err
	})
}

func (c *chat) sendAnswer(ctx context.Context, d draft, isError bool) {
	request, err := parseAnswer(*c.asked, d)
	if err != nil {
		c.fail(err)
		return
	}
	questionID := c.asked.QuestionID
	request.IsError = isError
	c.screen.echo(d.text)
	c.send(ctx, sending{answers: true}, func(ctx context.Context) error { return c.respond(ctx, questionID, request) })
}

func (c *chat) send(ctx context.Context, s sending, write func(context.Context) error) {
	writing, cancel := context.WithCancel(ctx)
	s.done, s.cancel, c.sending = make(chan error, 1), cancel, &s
	go func() {
		defer cancel()
		err := write(writing)
		// If this fails, so do the updates, and that ends the chat.
		view, _ := c.session(writing, c.id)
		s.seq = view.Seq
		s.done <- err
	}()
}

// finishSending detaches the files only if the host accepted them.
func (c *chat) finishSending(refusal error) {
	s := c.sending
	c.sending, c.written = nil, s.seq
	switch {
	case errors.Is(refusal, context.Canceled):
		c.screen.note("· stopped sending; whatever the host had already taken will show here")
	case refusal != nil:
		c.refusal = refusal
	case s.answers:
		c.answered[c.asked.QuestionID], c.asked, c.attached = true, nil, nil
	case !s.stops:
		c.attached = nil
	}
	c.showPending()
}

// interrupt is Ctrl-C. It cancels what is going on or, twice with nothing to cancel, leaves.
func (c *chat) interrupt(ctx context.Context) error {
	if !c.busy() {
		if c.editor == nil {
			return errInterrupted
		}
		if c.leaving {
			return errQuit
		}
		c.leaving = true
		c.screen.note("· no turn is running; Ctrl-C again or Ctrl-D leaves")
		return nil
	}
	if c.sending != nil {
		if c.sending.stops {
			return exitf(StatusInterrupted, "interrupted before the host had confirmed the cancel")
		}
		c.sending.cancel()
		c.finishSending(<-c.sending.done)
	}
	if c.away.Load() {
		return exitf(StatusInterrupted, "interrupted while the host was away, so nothing was cancelled")
	}
	if c.editor != nil {
		c.stop(ctx, false)
		return nil
	}
	return c.cancelAndLeave(ctx)
}

func (c *chat) stop(ctx context.Context, clearInbox bool) {
	for _, question := range c.view.Questions {
		c.answered[question.QuestionID] = true
	}
	c.asked = nil
	c.send(ctx, sending{stops: true}, func(ctx context.Context) error { return c.cancel(ctx, clearInbox) })
}

func (c *chat) attach(paths []string) {
	var err error
	c.attached, err = Attachments{Files: paths, Charset: c.charset}.addTo(c.attached, c.limits)
	if err != nil {
		c.fail(err)
		return
	}
	c.screen.note("· attached to your next message: %s", c.attachedNames())
}

func (c *chat) attachedNames() string {
	names := make([]string, len(c.attached))
	for i, image := range c.attached {
		if names[i] = excerpt(image.Name, excerptWidth); len(c.attached) > 1 {
			names[i] = fmt.Sprintf("%d %s", i+1, names[i])
		}
	}
	return strings.Join(names, ", ")
}
