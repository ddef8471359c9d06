package troupe

import (
	"cmp"
	"context"

	"troupe/internal/conversation"
	"troupe/messages"
)

// Messages returns a page of a session's conversation, in which each tool call holds its
// result. Messages that still wait in the inbox are not part of it. It does not wake the session.
func (t *Tenant) Messages(ctx context.Context, id string, request messages.ConversationRequest) (messages.MessagePage, error) {
	if request.Limit < 0 || request.Limit > MaxListLimit {
		return messages.MessagePage{}, messages.Invalid("limit must be from 1 to %d", MaxListLimit)
	}
	head, err := t.resolve(ctx, id, withHead)
	if err == nil {
		err = expectPage(ctx, head)
	}
	if err != nil {
		return messages.MessagePage{}, err
	}
	page, err := conversation.Page(ctx, t.host.store, head, request.Before, cmp.Or(request.Limit, DefaultListLimit))
	return page, t.refuse(id, err)
}
