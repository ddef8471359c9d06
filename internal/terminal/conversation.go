package terminal

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"troupe/client"
	"troupe/messages"
	"troupe/registry"
)

// cleanupContext bounds the requests that a command makes while it exits.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
}

// conversation is one session and the writes to it.
type conversation struct {
	*link
	id     string
	limits messages.Limits
	// opened is the session as it was found or made.
	opened messages.Session
	made   bool
}

// draft is what a person sends at once.
type draft struct {
	text     string
	attached []messages.Part
}

// parts puts the attachments first, where models read them best.
func (d draft) parts() []messages.Part {
	parts := slices.Clone(d.attached)
	if !messages.Blank(d.text) {
		parts = append(parts, messages.Part{Type: messages.BlockText, Text: d.text})
	}
	return parts
}

func isCommand(line string) bool {
	_, _, ok := registry.ParseCommand(line)
	return ok
}

// connect makes the first request, which fails at once if there is no host.
func connect(ctx context.Context, target Target, screen *screen) (*conversation, error) {
	l := newLink(target, screen)
	limits, err := call(ctx, l, func(c *client.Client) (messages.Limits, error) { return c.Limits(ctx) })
	return &conversation{link: l, limits: limits}, err
}

// open finds the session, or without an id makes one. A model, if named, becomes the session's.
func (c *conversation) open(ctx context.Context, id, agent, model, user string) (err error) {
	if id != "" && user != "" {
		return errors.New("--user is for a new session; one that exists keeps its user")
	}
	if id != "" && agent != "" {
		return errors.New("--agent is for a new session; one that exists keeps its agent")
	}
	if c.id, c.made = id, id == ""; c.made {
		request := messages.CreateRequest{RPCID: rand.Text(), Agent: agent, Model: model, User: user}
		c.opened, err = call(ctx, c.link, func(host *client.Client) (messages.Session, error) { return host.Create(ctx, request) })
		c.id = c.opened.ID
		return err
	}
	if c.opened, err = c.session(ctx, id); err == nil && model != "" && model != c.opened.Model {
		_, err = c.command(ctx, draft{text: "/model " + model})
	}
	return err
}

// deleteIfUnused deletes the session if open made it and no message has reached it, and
// reports whether it did.
func (c *conversation) deleteIfUnused(ctx context.Context) bool {
	if !c.made || c.away.Load() {
		return false
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	discarded, err := call(ctx, c.link, func(host *client.Client) (bool, error) {
		events, more, err := host.Events(ctx, c.id, messages.EventsRequest{Limit: 100})
		for _, event := range events {
			switch event.Data.(type) {
			case *messages.InboxAdded, *messages.MailSent:
				return false, nil
			default:
				// Other events bring no new work.
			}
		}
		if err != nil || more {
			return false, err
		}
		return true, host.Delete(ctx, c.id)
	})
	return discarded && err == nil
}

func (c *conversation) prompt(ctx context.Context, mode messages.Mode, d draft) (messages.Accepted, error) {
	request := messages.PromptRequest{RPCID: rand.Text(), Mode: mode, Content: d.parts()}
	return call(ctx, c.link, func(host *client.Client) (messages.Accepted, error) {
		if c.opened.ParentID != "" {
			return host.PromptSubagent(ctx, c.opened.ParentID, c.id, request)
		}
		return host.Prompt(ctx, c.id, request)
	})
}

// command runs a command. Its error is a refusal by the command or by the host.
func (c *conversation) command(ctx context.Context, d draft) (messages.CommandDone, error) {
	request := messages.CommandRequest{RPCID: rand.Text(), Line: d.text, Images: ofType(d.attached, messages.BlockImage), Files: ofType(d.attached, messages.BlockFile)}
	done, err := call(ctx, c.link, func(host *client.Client) (messages.CommandDone, error) { return host.Command(ctx, c.id, request) })
	switch {
	case messages.CodeOf(err) == messages.CommandUnknown:
		err = errors.New(err.Error() + "; to send the line as a message, start it with a space")
	case done.Kind == messages.CommandError:
		err = errors.New(done.Text)
	}
	return done, err
}

// runSeq is the seq of a command's command/run event.
func runSeq(done messages.CommandDone) uint64 {
	_, seq, _ := messages.ParseItemID(done.CommandID, messages.CommandItem)
	return seq
}

func (c *conversation) respond(ctx context.Context, questionID string, request messages.AnswerRequest) error {
	request.RPCID = rand.Text()
	_, err := call(ctx, c.link, func(host *client.Client) (messages.QuestionAnswered, error) {
		return host.Answer(ctx, c.id, questionID, request)
	})
	return err
}

// rewind goes back to the last message that was sent as a prompt.
func (c *conversation) rewind(ctx context.Context, request messages.RewindRequest) error {
	for before, more := "", true; more; {
		page, err := call(ctx, c.link, func(host *client.Client) (messages.MessagePage, error) {
			return host.Messages(ctx, c.id, messages.ConversationRequest{Before: before})
		})
		if err != nil {
			return err
		}
		for _, message := range slices.Backward(page.Messages) {
			if message.Source == messages.FromUser {
				request.RPCID, request.MessageID = rand.Text(), message.ID
				_, err := call(ctx, c.link, func(host *client.Client) (messages.Rewound, error) { return host.Rewind(ctx, c.id, request) })
				return err
			}
			before = message.ID
		}
		more = page.More
	}
	return errors.New("the conversation has no message of yours to go back to")
}

// cancel ends the turn, and those of all descendants.
func (c *conversation) cancel(ctx context.Context, clearInbox bool) error {
	request := messages.CancelRequest{RPCID: rand.Text(), Descendants: true, ClearInbox: clearInbox}
	_, err := call(ctx, c.link, func(host *client.Client) (messages.Cancelled, error) { return host.Cancel(ctx, c.id, request) })
	return err
}

// cancelAndLeave returns the error with which Ctrl-C ends a command.
func (c *conversation) cancelAndLeave(ctx context.Context) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if err := c.cancel(ctx, false); err != nil {
		return exitf(StatusInterrupted, "interrupted, but the turn could not be cancelled: %w", err)
	}
	return exitf(StatusInterrupted, "interrupted; the turn was cancelled")
}
