package history

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"troupe/actors/session"
	"troupe/internal/agents"
	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
)

// Catalog adds sessions to the store and removes them.
type Catalog struct {
	Store    store.Store
	Registry *registry.Registry
	Agents   *agents.Directory
	// MaxChildren bounds the descendants of one root that work at once.
	MaxChildren int
	Log         zerolog.Logger
	// OnCreated and OnDeleted are called once the store has changed.
	OnCreated func(tenant string, created messages.Session)
	OnDeleted func(tenant string, ids []string)

	// counts lets children that start together share a count of their tree.
	counts   singleflight.Group
	promised promised
}

// Recall returns the reply to a request on a session that was committed before, if it was.
func (c *Catalog) Recall(ctx context.Context, scope messages.Key, rpc *messages.RPC) (messages.Reply, bool) {
	if rpc == nil {
		return messages.Reply{}, false
	}
	receipt, err := c.receipt(ctx, ReceiptKey(scope, rpc), rpc)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return messages.Reply{}, false
	case err != nil:
		return c.refuse(scope, err), true
	default:
		return messages.Reply{JSON: receipt.Answer}, true
	}
}

// recallCreation is Recall for a request that forked source or, if that has no ID, created a
// session. Its receipt outlives the new session, so the answer comes from that session's log.
func (c *Catalog) recallCreation(ctx context.Context, source messages.Key, rpc *messages.RPC) (messages.Reply, bool) {
	if rpc == nil {
		return messages.Reply{}, false
	}
	receipt, err := c.receipt(ctx, creationKey(source, rpc), rpc)
	if errors.Is(err, store.ErrNotFound) {
		// Formats 1 and 2 stored the rpcId itself.
		receipt, err = c.receipt(ctx, store.CreationKey(source, rpc.ID), rpc)
	}
	if errors.Is(err, store.ErrNotFound) {
		return messages.Reply{}, false
	}
	var view messages.Session
	if err == nil {
		view, err = c.created(ctx, receipt)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = messages.Errorf(messages.RequestConflict,
			"the session that the rpcId %q made has been deleted; use a new rpcId to make another", rpc.ID)
	}
	if err != nil {
		return c.refuse(source, err), true
	}
	return messages.Reply{Value: view}, true
}

// creationKey holds a hash of the rpcId, which may have a user's name in it and outlives that user.
func creationKey(source messages.Key, rpc *messages.RPC) store.ReceiptKey {
	return store.CreationKey(source, fmt.Sprintf("%x", sha256.Sum256([]byte(rpc.ID))))
}

func (c *Catalog) created(ctx context.Context, receipt store.Receipt) (messages.Session, error) {
	id, seq, err := receipt.Created()
	if err != nil {
		return messages.Session{}, err
	}
	head, err := c.Store.Head(ctx, receipt.Key.Session.Sibling(id))
	if err != nil {
		return messages.Session{}, err
	}
	return SummaryAt(ctx, c.Store, head, seq)
}

// receipt refuses an rpcId that was used for another request.
func (c *Catalog) receipt(ctx context.Context, key store.ReceiptKey, rpc *messages.RPC) (store.Receipt, error) {
	receipt, err := c.Store.Receipt(ctx, key)
	if err == nil && !bytes.Equal(receipt.Digest, rpc.Digest) {
		err = messages.Errorf(messages.RequestConflict, "the rpcId %q was already used for a different request; use a new one", rpc.ID)
	}
	return receipt, err
}

// AgentsOf returns the way in which a session finds a tenant's agents.
func (c *Catalog) AgentsOf(ctx context.Context, tenant string) session.Agents {
	return func(id messages.AgentID) (*messages.Agent, *messages.Error) {
		agent, err := c.Agents.Find(ctx, tenant, id)
		if err != nil {
			return nil, refusal.For(err, "", &c.Log)
		}
		return agent, nil
	}
}

// Delete removes a session and its descendants. It does nothing if one of the
// heads in unchanged is out of date.
func (c *Catalog) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) error {
	ids, err := c.Store.Delete(context.WithoutCancel(ctx), key, unchanged...)
	c.OnDeleted(key.Tenant, ids)
	return err
}

func (c *Catalog) refuse(key messages.Key, err error) messages.Reply {
	return messages.Reply{Refusal: refusal.For(err, key.ID, &c.Log)}
}
