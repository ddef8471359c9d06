package actors

import (
	"context"
	"errors"
	"math"

	"github.com/asynkron/protoactor-go/actor"

	"troupe/internal/store"
	"troupe/messages"
)

// Router takes a request to the node where its session lives.
type Router interface {
	// Owns reports whether the session should live on this node.
	Owns(key messages.Key) bool
	// Ask sends a request and waits for its reply. If ctx ends first, the request
	// is withdrawn, but Ask still waits to learn whether that was in time: so a
	// caller is never told "no" of something that happened.
	Ask(ctx context.Context, key messages.Key, envelope messages.Envelope) messages.Reply
	// Withdraw gives up whatever a ticket still holds in a session.
	Withdraw(key messages.Key, ticket messages.Ticket)
	// Gone stops the actors and subscriptions of sessions that were deleted.
	Gone(tenant string, ids []string)
	// Publish sends a session's subscribers an event that is not stored. It does not block.
	Publish(key messages.Key, record messages.Record)
	// Subscribe returns once no later event can be missed.
	Subscribe(ctx context.Context, interest Interest) (Subscription, error)
	// Join adds a tenant's changes on other nodes to a feed, until life ends.
	Join(life context.Context, tenant string, feed *Feed) error
}

// Interest asks for a session's events after a seq.
type Interest struct {
	Key   messages.Key
	After uint64
	// Unlimited is for the host's own program, which the limit on subscribers must
	// not turn away: a caller whose message was accepted can always wait for the answer.
	Unlimited bool
}

// Subscription follows one session: its stored events, once each and in order,
// and between them the live ones. It is for one goroutine at a time.
type Subscription interface {
	// Next waits for at least one event. The records are shared, and must not be
	// changed. After ctx's error it can be called again; any other is final.
	Next(ctx context.Context) ([]messages.Record, error)
	Close()
}

// Local is the [Router] for which every session lives on this node.
type Local struct{ *Directory }

// Local returns the router that never leaves this node.
func (d *Directory) Local() Local { return Local{d} }

// Owns implements [Router].
func (Local) Owns(messages.Key) bool { return true }

// Ask implements [Router].
func (l Local) Ask(ctx context.Context, key messages.Key, envelope messages.Envelope) messages.Reply {
	if !messages.IsSessionID(key.ID) {
		return messages.Reply{Refusal: l.Refusal(key, store.ErrNotFound)}
	}
	// A commit that fails costs its session a restart, so refuse what is bound to.
	if _, reads := envelope.Request.(*messages.Inspect); !reads {
		if err := l.Store.Writable(); err != nil {
			return messages.Reply{Refusal: l.Refusal(key, err)}
		}
	}
	future := actor.NewFuture(l.System, -1)
	if refusal := l.deliver(key, envelope, future.PID()); refusal != nil {
		l.System.Root.Stop(future.PID())
		return messages.Reply{Refusal: refusal, Untaken: refusal == errClosing}
	}
	defer context.AfterFunc(ctx, func() { l.Withdraw(key, envelope.Ticket) })()
	result, err := future.Result()
	if err != nil {
		return messages.Reply{Refusal: l.Refusal(key, err)}
	}
	return result.(messages.Reply)
}

// Withdraw implements [Router].
func (l Local) Withdraw(key messages.Key, ticket messages.Ticket) { l.nudge(key, withdrawal(ticket)) }

// Gone implements [Router].
func (l Local) Gone(tenant string, ids []string) {
	for _, id := range ids {
		key, why := messages.Key{Tenant: tenant, ID: id}, notFound(id)
		l.nudge(key, deleted{})
		l.Hub.each(key, 0, func(s *subscription) { s.end(why) })
	}
}

// Publish implements [Router].
func (l Local) Publish(key messages.Key, record messages.Record) {
	l.Hub.each(key, 0, func(s *subscription) { s.push(item{record: record}) })
}

// CatchUp tells a session's subscribers what another node has done to it.
func (l Local) CatchUp(ctx context.Context, key messages.Key) {
	switch head, err := l.Store.Head(ctx, key); {
	case err == nil:
		l.Hub.reached(key, head.Seq)
	case errors.Is(err, store.ErrNotFound):
		l.Gone(key.Tenant, []string{key.ID})
	}
}

// Subscribe implements [Router].
func (l Local) Subscribe(ctx context.Context, interest Interest) (Subscription, error) {
	limit := l.Hub.maxSubscribers
	if interest.Unlimited {
		limit = math.MaxInt
	}
	return l.Hub.subscribe(ctx, interest.Key, interest.After, limit)
}

// Join implements [Router].
func (Local) Join(context.Context, string, *Feed) error { return nil }
