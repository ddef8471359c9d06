package actors

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
)

// local implements [routing.Local]: to it, every session lives on this node.
type local struct{ node *Node }

func (local) Owns(messages.Key) bool { return true }

func (l local) Ask(ctx context.Context, key messages.Key, envelope messages.Envelope) messages.Reply {
	n := l.node
	if !messages.IsSessionID(key.ID) {
		return messages.Reply{Refusal: refusal.NotFound(key.ID)}
	}
	if err := n.checkWritable(envelope.Request); err != nil {
		return messages.Reply{Refusal: n.refusal(key, err)}
	}
	future := actor.NewFuture(n.config.System, -1)
	request := &caller{Envelope: envelope, ctx: ctx, replyTo: future.PID()}
	if refused := n.table.deliver(key, request); refused != nil {
		n.config.System.Root.Stop(future.PID())
		return messages.Reply{Refusal: refused, Untaken: refused == refusal.Closing}
	}
	defer context.AfterFunc(ctx, func() {
		if !request.claimed.Swap(true) {
			// The actor may be waiting for the store, and will now pass over this request.
			n.config.System.Root.Send(future.PID(), messages.Reply{Refusal: n.refusal(key, ctx.Err())})
		}
		l.Withdraw(key, envelope.Ticket)
	})()
	result, err := future.Result()
	if err != nil {
		return messages.Reply{Refusal: n.refusal(key, err)}
	}
	return result.(messages.Reply)
}

func (l local) Withdraw(key messages.Key, ticket messages.Ticket) {
	l.node.table.sendIfLive(key, withdrawal(ticket))
}

func (l local) Deleted(tenant string, ids []string) {
	for _, id := range ids {
		key := messages.Key{Tenant: tenant, ID: id}
		l.node.table.sendIfLive(key, deleted{})
		l.node.hub.Deleted(key)
	}
}

func (l local) Publish(key messages.Key, record messages.Record) { l.node.hub.PublishLive(key, record) }

func (l local) Subscribe(ctx context.Context, request routing.SubscribeRequest) (routing.Stream[messages.Record], error) {
	return l.node.hub.Subscribe(ctx, request)
}

func (local) WatchPeers(context.Context, string, routing.Feed) error { return nil }

func (l local) Watch(tenant string) (routing.Stream[messages.Change], error) {
	return l.node.hub.NewFeed(tenant)
}

func (l local) HandOver(grace time.Duration) { l.node.table.handOver(l.node.Router.Owns, grace) }

func (l local) Busy(key messages.Key) bool { return l.node.table.isBusy(key) }

func (l local) Followed() []messages.Key { return l.node.hub.Followed() }

func (l local) CatchUp(ctx context.Context, key messages.Key) {
	head, err := l.node.config.Store.Head(ctx, key)
	switch {
	case err == nil:
		l.node.hub.Reached(key, head.Seq)
	case errors.Is(err, store.ErrNotFound):
		l.Deleted(key.Tenant, []string{key.ID})
	}
}
