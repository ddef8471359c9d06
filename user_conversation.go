package troupe

import (
	"context"
	"slices"

	"troupe/internal/access"
	"troupe/messages"
)

// Messages is as [Tenant.Messages], without what the user does not see. A page may
// therefore be short, but it is empty only if there is no more.
func (u *User) Messages(ctx context.Context, id string, request messages.ConversationRequest) (messages.MessagePage, error) {
	if _, err := u.own(ctx, id, request); err != nil {
		return messages.MessagePage{}, err
	}
	isCall := func(block messages.MessageBlock) bool { return block.Type == messages.BlockToolCall }
	hasCall := func(message messages.Message) bool { return slices.ContainsFunc(message.Content, isCall) }
	for {
		page, err := u.tenant.Messages(ctx, id, request)
		if err != nil {
			return messages.MessagePage{}, access.Refusal(err)
		}
		sight, err := u.sightIf(ctx, id, slices.ContainsFunc(page.Messages, hasCall))
		if err != nil {
			return messages.MessagePage{}, err
		}
		if seen := sight.Messages(page.Messages); len(seen) > 0 || !page.More {
			return messages.MessagePage{Messages: seen, More: page.More}, nil
		}
		request.Before = page.Messages[0].ID
	}
}

// Cited returns the reference of an attachment that the user sees, in the conversation or
// the inbox. The model can tell them the id of any other, so knowing one gives no right to it.
func (u *User) Cited(ctx context.Context, id, attachmentID string) (messages.Ref, error) {
	// The inbox is read first, so that a message which leaves it meanwhile is not missed.
	view, err := u.Get(ctx, id)
	if err != nil {
		return messages.Ref{}, err
	}
	var blocks []messages.Block
	for _, item := range view.Inbox {
		blocks = append(blocks, item.Content...)
	}
	for request, more := (messages.ConversationRequest{}), messages.IsAttachmentID(attachmentID); more; {
		page, err := u.Messages(ctx, id, request)
		if err != nil {
			return messages.Ref{}, err
		}
		for _, ref := range messages.Citations(append(blocks, blocksOf(page.Messages)...)) {
			if ref.AttachmentID == attachmentID {
				return ref, nil
			}
		}
		if more = page.More; more {
			blocks, request.Before = nil, page.Messages[0].ID
		}
	}
	return messages.Ref{}, messages.Errorf(messages.AttachmentNotFound, "this session has no attachment %.80q", attachmentID).
		Because(messages.AttachmentNotReferenced)
}

// blocksOf lists the content of some messages, and of their calls' results.
func blocksOf(list []messages.Message) (blocks []messages.Block) {
	for _, message := range list {
		for _, block := range message.Content {
			blocks = append(blocks, block.Block)
			if block.Result != nil {
				blocks = append(blocks, block.Result.Content...)
			}
		}
	}
	return blocks
}

// Attachment is as [Tenant.Attachment], for one that [User.Cited] finds.
func (u *User) Attachment(ctx context.Context, id, attachmentID string) (messages.Ref, []byte, error) {
	// The same bytes may also be cited under a name that the user does not see.
	ref, err := u.Cited(ctx, id, attachmentID)
	if err != nil {
		return ref, nil, err
	}
	_, data, err := u.tenant.Attachment(ctx, id, attachmentID)
	return ref, data, access.Refusal(err)
}
