package troupe

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"troupe/internal/access"
	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

const maxChatID = 256

// Chat returns the id of the session behind a chat id, which a client has chosen. With create, it
// makes the session on first use. A chat id belongs to its agent and its user, so the same
// text names another session for each. The id of a top-level session of that agent is a chat id too.
func (t *Tenant) Chat(ctx context.Context, agent, chatID string, create bool) (string, error) {
	return t.chat(ctx, "", agent, chatID, create)
}

// Chat is as [Tenant.Chat], for one of the user's agents.
func (u *User) Chat(ctx context.Context, agent, chatID string, create bool) (string, error) {
	err := u.mayUse(agent)
	if err == nil && messages.IsSessionID(chatID) {
		_, err = u.own(ctx, chatID)
	}
	if err != nil {
		return "", err
	}
	id, err := u.tenant.chat(ctx, u.grant.Name, agent, chatID, create)
	return id, access.Refusal(err)
}

func (t *Tenant) chat(ctx context.Context, user, agent, chatID string, create bool) (string, error) {
	if refused := messages.CheckAgentName(agent); refused != nil {
		return "", refused
	}
	if chatID == "" || len(chatID) > maxChatID {
		return "", messages.Invalid("the chat's id has %d bytes; it must have 1 to %d", len(chatID), maxChatID)
	}
	if messages.IsSessionID(chatID) {
		return chatID, t.checkChatOf(ctx, agent, chatID)
	}
	externalID := fmt.Sprintf("chat:%x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q", user, agent, chatID)))
	head, err := t.host.store.External(ctx, t.name, externalID)
	if errors.Is(err, store.ErrNotFound) && create {
		view, refused := t.Create(ctx, messages.CreateRequest{Agent: agent, User: user, ExternalID: externalID})
		if messages.CodeOf(refused) != messages.RequestConflict {
			return view.ID, refused
		}
		// Another request has just made it.
		head, err = t.host.store.External(ctx, t.name, externalID)
	}
	if errors.Is(err, store.ErrNotFound) {
		return "", messages.Errorf(messages.SessionNotFound, "the agent %s has no chat %.80q", agent, chatID)
	}
	return head.Key.ID, t.refuse("", err)
}

func (t *Tenant) checkChatOf(ctx context.Context, agent, id string) error {
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return err
	}
	view, err := history.Summary(head)
	if err == nil && (view.ParentID != "" || view.Agent == nil || view.Agent.Name != agent) {
		return messages.Errorf(messages.SessionNotFound, "the session %s is no chat of the agent %s", id, agent)
	}
	return t.refuse(id, err)
}
