package troupe

import (
	"context"

	"troupe/internal/access"
	"troupe/internal/conversation"
	"troupe/messages"
)

// Rewind takes a message and all after it out of an idle session's conversation, and may send
// another in its place. They stay in the log, and what their tools did is not undone. A session
// that is at work, or whose compaction has passed the message, refuses with [messages.RequestConflict].
func (t *Tenant) Rewind(ctx context.Context, id string, request messages.RewindRequest) (messages.Rewound, error) {
	return t.rewind(ctx, id, request, func(messages.Source) bool { return true })
}

// Rewind is as [Tenant.Rewind], for a reply or a message that the user sees.
func (u *User) Rewind(ctx context.Context, id string, request messages.RewindRequest) (messages.Rewound, error) {
	rewound, err := setToWork(ctx, u, id, request, func(ctx context.Context, id string, request messages.RewindRequest) (messages.Rewound, error) {
		return u.tenant.rewind(ctx, id, request, access.Source)
	})
	return access.Show(rewound), err
}

// rewind takes a message from a source that the caller does not see for one that does not exist.
func (t *Tenant) rewind(ctx context.Context, id string, request messages.RewindRequest, sees func(messages.Source) bool) (messages.Rewound, error) {
	switch {
	case request.MessageID == "":
		return messages.Rewound{}, messages.Invalid("messageId is required: it names the first message that is to leave the conversation")
	case request.Resend && request.Content != nil:
		return messages.Rewound{}, messages.Invalid("give content or resend, but not both")
	case request.ClientData != nil && request.Content == nil:
		return messages.Rewound{}, messages.Invalid("clientData belongs to a new message, so give content too")
	}
	event, err := t.findMessage(ctx, id, request.MessageID)
	if err != nil {
		return messages.Rewound{}, err
	}
	old, _ := event.Data.(*messages.UserMessage)
	if old != nil && !sees(old.Source) {
		return messages.Rewound{}, conversation.NoMessage(request.MessageID)
	}
	rewind := &messages.Rewind{To: messages.SessionRewound{MessageID: request.MessageID, Seq: event.Seq}}
	if request.Resend {
		if old == nil || old.Source != messages.FromUser {
			return messages.Rewound{}, messages.Invalid("only a message that a caller sent as a prompt can be sent again, and %s is not one", request.MessageID)
		}
		rewind.Then = &messages.Prompt{RPCID: request.RPCID, Content: old.Content, OutputSchema: old.OutputSchema, ClientData: old.ClientData}
	}
	return submit[messages.Rewound](ctx, t, submission{
		call:    call{id, "rewind", request.RPCID, &request},
		parts:   request.Content,
		reserve: messages.Reserve{For: messages.ForPrompt},
		request: func(content []messages.Block) messages.Request {
			if request.Content != nil {
				rewind.Then = &messages.Prompt{RPCID: request.RPCID, Content: content, ClientData: request.ClientData}
			}
			return rewind
		},
	})
}

// findMessage returns the event that put a message in the conversation, even if it has left since.
func (t *Tenant) findMessage(ctx context.Context, id, messageID string) (messages.Event, error) {
	head, err := t.resolve(ctx, id, withHead)
	if err == nil {
		err = expectPage(ctx, head)
	}
	if err != nil {
		return messages.Event{}, err
	}
	event, err := conversation.Locate(ctx, t.host.store, head, messageID)
	return event, t.refuse(id, err)
}
