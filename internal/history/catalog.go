package history

import (
	"bytes"
	"context"
	"errors"

	"github.com/rs/zerolog"

	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
)

// Catalog adds sessions to the store and removes them.
type Catalog struct {
	Store    store.Store
	Registry *registry.Registry
	// MaxChildren bounds the descendants of one root.
	MaxChildren int
	Log         zerolog.Logger
	// OnCreated and OnDeleted are called once the store has changed.
	OnCreated func(tenant string, created messages.Session)
	OnDeleted func(tenant string, ids []string)
}

// Recall returns the reply to a request that was committed before, if it was.
func (c *Catalog) Recall(ctx context.Context, scope messages.Key, rpc *messages.RPC) (messages.Reply, bool) {
	if rpc == nil {
		return messages.Reply{}, false
	}
	receipt, err := c.Store.Receipt(ctx, ReceiptKey(scope, rpc))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return messages.Reply{}, false
	case err != nil:
		return c.refuse(scope, err), true
	case !bytes.Equal(receipt.Digest, rpc.Digest):
		return messages.Reply{Refusal: messages.Errorf(messages.RequestConflict,
			"the rpcId %q was already used for a different request; use a new one", rpc.ID)}, true
	default:
		return messages.Reply{JSON: receipt.Answer}, true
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
