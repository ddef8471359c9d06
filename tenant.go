package troupe

import (
	"context"
	"crypto/sha256"
	"errors"

	"troupe/actors"
	"troupe/messages"
	"troupe/supervision"
)

const maxRPCID = 256

// Tenant is one tenant's view of a host. Another tenant's session is simply not
// found. Every error is a *[messages.Error] or the context's own.
type Tenant struct {
	name string
	tree *supervision.Tree
}

// Name returns the tenant's name.
func (t *Tenant) Name() string { return t.name }

// Models lists the tenant's models, and names the default.
func (t *Tenant) Models() (models []messages.ModelInfo, defaultModel string) {
	offer := t.tree.Registry.Offer(t.name)
	return offer.Models(), offer.DefaultModel()
}

// Commands lists the commands.
func (t *Tenant) Commands() []messages.CommandInfo { return t.tree.Registry.Offer(t.name).Commands() }

// Limits returns what a message may hold.
func (t *Tenant) Limits() messages.Limits {
	limits := messages.Limits{MaxTextBytes: t.tree.Limits.MaxTextBytes, MaxInboxMessages: t.tree.Limits.MaxInbox}
	if t.tree.Attachments != nil {
		limits.Images = new(t.tree.Attachments.Limits())
	}
	return limits
}

func (t *Tenant) key(id string) messages.Key { return messages.Key{Tenant: t.name, ID: id} }

// refuse turns any error but the context's into a refusal.
func (t *Tenant) refuse(id string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return t.tree.Refusal(t.key(id), err)
}

// call is a caller's request on its way to a session.
type call struct {
	id string
	// route scopes rpcID, and body is what a repeat must match.
	route, rpcID string
	body         any
}

// rpc returns nil for a call without an rpcId.
func (c call) rpc() (*messages.RPC, error) {
	if c.rpcID == "" {
		return nil, nil
	}
	if len(c.rpcID) > maxRPCID {
		return nil, invalid("rpcId has %d bytes; the limit is %d", len(c.rpcID), maxRPCID)
	}
	digest := sha256.New()
	if err := messages.MarshalTo(digest, c.body); err != nil {
		return nil, invalid("the request is not valid JSON: %v", err)
	}
	return &messages.RPC{Route: c.route, ID: c.rpcID, Digest: digest.Sum(nil)}, nil
}

// ask sends a request that has no images, and returns the reply's value.
func ask[T any](ctx context.Context, t *Tenant, c call, request messages.Request) (T, error) {
	return exchange[T](ctx, c, func(rpc *messages.RPC) messages.Reply {
		return t.tree.Ask(ctx, t.key(c.id), messages.Envelope{Ticket: t.tree.NewTicket(), RPC: rpc, Request: request})
	})
}

// exchange is what all writes have in common.
func exchange[T any](ctx context.Context, c call, send func(*messages.RPC) messages.Reply) (T, error) {
	var none T
	rpc, err := c.rpc()
	if err != nil {
		return none, err
	}
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	value, err := actors.Value[T](send(rpc))
	if err != nil && ctx.Err() != nil {
		return none, ctx.Err()
	}
	return value, err
}

func invalid(format string, args ...any) error {
	return messages.Errorf(messages.RequestInvalid, format, args...)
}
