package troupe

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"troupe/actors/session"
	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/internal/tracecontext"
	"troupe/messages"
)

const maxRPCID = 256

// Tenant is one tenant's view of a host. Another tenant's session is simply not
// found. Every error is a *[messages.Error] or the context's own.
type Tenant struct {
	name string
	host *Host
	// user is the end user on whose behalf the calls are made, if any. It narrows lists and
	// waits, and keeps their rpcIds apart from everyone else's. [User] does the rest.
	user store.UserID
}

// Name returns the tenant's name.
func (t *Tenant) Name() string { return t.name }

// Models lists the tenant's models, and names the default.
func (t *Tenant) Models() (models []messages.ModelInfo, defaultModel string) {
	offer := t.host.registry.Offer(t.name)
	return offer.Models(), offer.DefaultModel()
}

// Tools lists the tools that the tenant's sessions can have, built-in ones first.
func (t *Tenant) Tools() messages.ToolList {
	offer := t.host.registry.Offer(t.name)
	builtins := slices.DeleteFunc(session.BuiltinTools(), func(tool messages.ToolSpec) bool {
		_, replaced := offer.Tool(tool.Name)
		return replaced
	})
	list := messages.ToolList{Tools: builtins, ServersDown: append([]string{}, offer.DownGroups()...)}
	for _, tool := range offer.Tools() {
		list.Tools = append(list.Tools, tool.ToolSpec)
	}
	for i := range list.Tools {
		list.Tools[i].InputSchema = bytes.Clone(list.Tools[i].InputSchema)
	}
	return list
}

// Commands lists the commands.
func (t *Tenant) Commands() []messages.CommandInfo { return t.host.registry.Offer(t.name).Commands() }

// Limits returns what a message may hold.
func (t *Tenant) Limits() messages.Limits {
	limits := messages.Limits{MaxTextBytes: t.host.limits.MaxTextBytes, MaxInboxMessages: t.host.limits.MaxInbox}
	if t.host.tree.Attachments != nil {
		limits.Images = new(t.host.tree.Attachments.Limits())
		limits.Files = new(t.host.tree.Attachments.FileLimits())
	}
	return limits
}

// lookup says whether resolve must read the session's head.
type lookup bool

const (
	// keyOnly is for a call that goes on to the session's actor or to the hub. Those
	// find out by themselves if the session is missing, so a prompt costs no extra read.
	keyOnly  lookup = false
	withHead lookup = true
)

// resolve finds the session that a caller names, and decides whether the caller
// may use it. Every call on a session takes its key from here. A session that the
// caller may not use is not found. With keyOnly, only the head's Key is set.
func (t *Tenant) resolve(ctx context.Context, id string, need lookup) (store.Head, error) {
	if !messages.IsSessionID(id) {
		return store.Head{}, refusal.NotFound(id)
	}
	key := messages.Key{Tenant: t.name, ID: id}
	if need == keyOnly {
		return store.Head{Key: key}, nil
	}
	head, err := t.host.store.Head(ctx, key)
	return head, t.refuse(id, err)
}

// refuse turns any error but the context's into a refusal.
func (t *Tenant) refuse(id string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return refusal.For(err, id, &t.host.log)
}

// call is a caller's request on its way to a session.
type call struct {
	id string
	// route scopes rpcID, and body is what a repeat must match.
	route, rpcID string
	body         any
}

// by keeps an end user from using up, or repeating, an rpcId of the tenant's in their session.
func (c call) by(t *Tenant) call {
	if t.user != store.NoUser {
		c.route = "user/" + c.route
	}
	return c
}

// rpc returns nil for a call without an rpcId.
func (c call) rpc() (*messages.RPC, error) {
	if c.rpcID == "" {
		return nil, nil
	}
	if len(c.rpcID) > maxRPCID {
		return nil, messages.Invalid("rpcId has %d bytes; the limit is %d", len(c.rpcID), maxRPCID)
	}
	digest := sha256.New()
	if err := messages.MarshalTo(digest, c.body); err != nil {
		return nil, messages.Invalid("the request is not valid JSON: %v", err)
	}
	return &messages.RPC{Route: c.route, ID: c.rpcID, Digest: digest.Sum(nil)}, nil
}

// ask sends a request that has no images, and returns the reply's value.
func ask[T any](ctx context.Context, t *Tenant, c call, request messages.Request) (T, error) {
	target, err := t.resolve(ctx, c.id, keyOnly)
	if err != nil {
		var none T
		return none, err
	}
	return exchange[T](ctx, c.by(t), func(rpc *messages.RPC) messages.Reply {
		return t.send(ctx, target.Key, routing.NewTicket(), rpc, request)
	})
}

// send takes a caller's request to its session.
func (t *Tenant) send(ctx context.Context, key messages.Key, ticket messages.Ticket, rpc *messages.RPC, request messages.Request) messages.Reply {
	return t.host.node.Router.Ask(ctx, key, messages.Envelope{Ticket: ticket, RPC: rpc, Request: request, User: int64(t.user), Trace: tracecontext.Of(ctx)})
}

// exchange makes a call's rpc, sends the call, and unwraps its reply.
func exchange[T any](ctx context.Context, c call, send func(*messages.RPC) messages.Reply) (T, error) {
	var none T
	rpc, err := c.rpc()
	if err != nil {
		return none, err
	}
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	value, err := routing.Value[T](send(rpc))
	if err != nil && ctx.Err() != nil {
		return none, ctx.Err()
	}
	return value, err
}
