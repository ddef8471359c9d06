package troupe

import (
	"context"
	"errors"

	"troupe/internal/history"
	"troupe/internal/routing"
	"troupe/messages"
)

// StartSubagent starts a child with its first message. The parent hears from it
// as from one that its model started.
func (t *Tenant) StartSubagent(ctx context.Context, id string, request messages.SubagentRequest) (messages.Session, error) {
	posted, err := submit[messages.Posted](ctx, t, submission{
		call:    call{id, "subagent", request.RPCID, &request},
		parts:   request.Content,
		reserve: messages.Reserve{For: messages.ForChild, Name: request.Model, Agent: request.Agent},
		request: func(content []messages.Block) messages.Request {
			return &messages.StartChild{
				RPCID: request.RPCID, Label: request.Label, Agent: request.Agent, Model: request.Model, Content: content, OutputSchema: request.OutputSchema,
			}
		},
	})
	if err == nil {
		err = t.settled(ctx, id, posted.Seq)
	}
	if err != nil {
		return messages.Session{}, forChild(err)
	}
	return posted.Child, nil
}

// Subagents lists a session's direct children, first started first. Once the list holds
// 16 MiB, the rest come without their inboxes and large questions, which [Tenant.Get] has.
func (t *Tenant) Subagents(ctx context.Context, id string) ([]messages.Session, error) {
	parent, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return nil, err
	}
	heads, err := t.host.store.Children(ctx, parent.Key)
	if err != nil {
		return nil, t.refuse(id, err)
	}
	views, rest, err := t.views(ctx, heads)
	for i := 0; i < len(rest) && err == nil; i++ {
		var summary messages.Session
		summary, err = history.Summary(rest[i])
		views = append(views, summary)
	}
	return views, t.refuse(id, err)
}

// PromptSubagent is [Tenant.Prompt] for a direct child of the session. The parent's run waits for the answer.
func (t *Tenant) PromptSubagent(ctx context.Context, id, childID string, request messages.PromptRequest) (messages.Accepted, error) {
	if _, err := t.resolve(ctx, id, withHead); err != nil {
		return messages.Accepted{}, err
	}
	child, err := t.resolve(ctx, childID, withHead)
	if err != nil && messages.CodeOf(err) != messages.SessionNotFound {
		return messages.Accepted{}, err
	}
	if child.ParentID != id {
		return messages.Accepted{}, messages.Errorf(messages.SubagentNotFound, "the session %s has no child %.80q", id, childID)
	}
	accepted, err := t.prompt(ctx, childID, "subagent-prompt", request)
	return accepted, forChild(err)
}

// forChild gives a refusal of images the code that it has on a child's routes.
func forChild(err error) error {
	if refusal, ok := errors.AsType[*messages.Error](err); ok && refusal.Code == messages.SessionAttachmentInvalid {
		renamed := *refusal
		renamed.Code = messages.SubagentAttachmentInvalid
		return &renamed
	}
	return err
}

// within returns nil if id is ancestor or lies below it. Any other session is not found.
func (t *Tenant) within(ctx context.Context, id, ancestor string) error {
	for id != ancestor || id == "" {
		head, err := t.resolve(ctx, id, withHead)
		if err != nil {
			return err
		}
		id = head.ParentID
	}
	return nil
}

// settled waits until a session's mail has been applied, and returns its refusal if it was not.
func (t *Tenant) settled(ctx context.Context, id string, seq uint64) error {
	sender, err := t.resolve(ctx, id, keyOnly)
	if err != nil {
		return err
	}
	// Another caller may have logged the mail and crashed, leaving the session cold.
	if _, err := routing.Inspect(ctx, t.host.node.Router, sender.Key); err != nil {
		return err
	}
	for event, err := range t.follow(ctx, id, seq, &messages.MailSettled{}) {
		if err != nil {
			return err
		}
		if settled := event.Data.(*messages.MailSettled); settled.Seq == seq {
			if settled.Refusal != nil {
				return settled.Refusal
			}
			break
		}
	}
	return nil
}
