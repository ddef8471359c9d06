package terminal

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"troupe/client"
	"troupe/internal/terminal/editor"
	"troupe/messages"
)

// replayedEvents is how much of a session's past a person sees on coming back to it.
const replayedEvents = 60

// ChatOptions say which session [Chat] talks to.
type ChatOptions struct {
	// Session is empty for a new one.
	Session string
	Agent   string
	Model   string
	User    string
	// Attachments go with the first message.
	Attachments
}

// Chat holds a conversation until its input ends. On a terminal a person can write
// while a turn runs. Other input is a script: each line waits until the session is
// idle or asks a question, and the error is that of the last line that went wrong.
func Chat(ctx context.Context, target Target, options ChatOptions, stdio Stdio, interrupts <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	plain := &streams{out: stdio.Out, err: stdio.Err}
	c := &chat{interrupts: interrupts, transcript: transcript{screen: &screen{display: plain}}, answered: map[string]bool{}}
	err := c.join(ctx, target, options)
	if err != nil {
		return err
	}
	c.charset = options.Charset
	c.attached, err = options.addTo(nil, c.limits)
	if err != nil {
		c.deleteIfUnused(ctx)
		return err
	}
	if isTerminal(stdio.In) && isTerminal(stdio.Out) && os.Getenv("TERM") != "dumb" {
		err = c.runInEditor(ctx, stdio, plain)
	} else {
		err = c.runScript(ctx, stdio.In)
	}
	c.screen.endLine()
	if !c.deleteIfUnused(ctx) {
		c.screen.note("Continue with: troupe chat --session %s", c.id)
	}
	return cmp.Or(err, plain.failed)
}

// chat is the state of a conversation. Only the goroutine in loop changes it.
type chat struct {
	*conversation
	commands   []messages.CommandInfo
	interrupts <-chan os.Signal
	transcript transcript
	// editor is nil for a script.
	editor *editor.Editor

	// view is the session as last seen. written is the session's seq after this chat's last write.
	view    messages.Session
	written uint64
	// asked is the question that the next line answers. A view may still hold those
	// that this chat has answered, since its seq does not cover a descendant's.
	asked    *messages.Question
	answered map[string]bool
	attached []messages.Part
	charset  string
	// sending is the one write under way. While there is one, lines wait, and so keep their order.
	sending *sending
	// refusal is the last write's error, until it is shown.
	refusal error
	// leaving says that the last input was Ctrl-C with nothing to cancel.
	leaving bool
	// failure is the last thing that went wrong.
	failure error
}

// errQuit ends the loop when the user asks to leave.
var errQuit = errors.New("quit")

func (c *chat) join(ctx context.Context, target Target, options ChatOptions) (err error) {
	ctx, release := untilInterrupt(ctx, c.interrupts)
	defer release()
	if c.conversation, err = connect(ctx, target, c.transcript.screen); err != nil {
		return err
	}
	c.commands, err = call(ctx, c.link, func(host *client.Client) ([]messages.CommandInfo, error) { return host.Commands(ctx) })
	if err == nil {
		err = c.open(ctx, options.Session, options.Agent, options.Model, options.User)
	}
	c.written = c.opened.Seq
	return err
}

// runInEditor runs the chat in an editor, and hands the screen back to plain afterwards.
func (c *chat) runInEditor(ctx context.Context, stdio Stdio, plain display) error {
	c.editor = editor.Start(editor.Config{
		In: stdio.In, Out: stdio.Out.(*os.File), Commands: c.commandNames(), Dropped: droppedPaths,
	})
	c.screen.setDisplay(c.editor)
	c.screen.note("Session %s with %s.\n/help lists commands and keys; Ctrl-D leaves.", c.id, c.opened.Model)
	err := c.loop(ctx, c.editor.Inputs(), c.opened.Seq-min(c.opened.Seq, replayedEvents))
	c.screen.setDisplay(plain)
	if err = cmp.Or(c.editor.Close(), err); err == nil && c.view.Status == messages.Running {
		c.screen.note("The session goes on working.")
	}
	return err
}

func (c *chat) loop(ctx context.Context, inputs <-chan editor.Input, after uint64) error {
	updates := c.follow(ctx, c.id, after)
	var keys <-chan struct{}
	if c.editor != nil {
		keys = c.editor.Interrupts()
	}
	for {
		c.showStatus()
		var (
			lines <-chan editor.Input
			sent  <-chan error
			err   error
		)
		if c.sending != nil {
			sent = c.sending.done
		} else if c.isUpToDate() && (c.editor != nil || c.view.Status == messages.Idle || c.asked != nil) {
			lines = inputs
		}
		select {
		case <-ctx.Done():
			return nil
		case u := <-updates:
			err = c.applyUpdate(u)
		case input, open := <-lines:
			if !open {
				return nil
			}
			err = c.read(ctx, input)
		case refusal := <-sent:
			c.finishSending(refusal)
		case <-keys:
			err = c.interrupt(ctx)
		case <-c.interrupts:
			err = c.interrupt(ctx)
		}
		if errors.Is(err, errQuit) || ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (c *chat) applyUpdate(u update) error {
	switch {
	case u.err != nil:
		return u.err
	case u.view != nil:
		c.view = *u.view
		c.showPending()
	default:
		c.show(u.event)
	}
	return nil
}

func (c *chat) isUpToDate() bool { return c.sending == nil && c.view.Seq >= c.written }

// showPending reports a refusal and asks the first open question, but only after the events
// that led to them have been shown.
func (c *chat) showPending() {
	if !c.isUpToDate() {
		return
	}
	if c.refusal != nil {
		c.fail(c.refusal)
		if c.refusal = nil; len(c.attached) > 0 {
			c.screen.note("· still attached: %s (/detach removes them)", c.attachedNames())
		}
	}
	if c.asked != nil && !hasQuestion(c.view.Questions, c.asked.QuestionID) {
		c.screen.note("· that question is closed")
		c.asked = nil
	}
	i := slices.IndexFunc(c.view.Questions, func(question messages.Question) bool { return !c.answered[question.QuestionID] })
	if c.asked == nil && i >= 0 {
		c.asked = &c.view.Questions[i]
		c.screen.alert("%s", formatQuestion(*c.asked, c.id))
		c.screen.note("  (%s)", howToAnswer(*c.asked))
	}
}

// busy reports whether Ctrl-C has something to cancel.
func (c *chat) busy() bool {
	return !c.isUpToDate() || c.asked != nil || c.view.Status != messages.Idle
}
