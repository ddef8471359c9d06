// Package routing is the contract by which a request reaches its session.
// Package actors implements it for one node, and internal/cluster for several.
package routing

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"troupe/messages"
)

// Router takes a request to the node where its session lives.
type Router interface {
	// Owns reports whether the session should live on this node.
	Owns(key messages.Key) bool
	// Ask sends a request and waits for its reply. If ctx ends first, the request
	// is withdrawn, but Ask still waits to learn whether that was in time, so a
	// caller is never refused something that happened.
	Ask(ctx context.Context, key messages.Key, envelope messages.Envelope) messages.Reply
	// Withdraw gives up whatever a ticket still holds in a session.
	Withdraw(key messages.Key, ticket messages.Ticket)
	// Deleted stops the actors and subscriptions of sessions that left the store.
	Deleted(tenant string, ids []string)
	// Publish sends a session's subscribers an event that is not stored. It does not block.
	Publish(key messages.Key, record messages.Record)
	// Subscribe follows one session: its stored events, once each and in order, and
	// the live ones between them. It returns once no later event can be missed.
	Subscribe(ctx context.Context, request SubscribeRequest) (Stream[messages.Record], error)
	// WatchPeers adds a tenant's changes on other nodes to a feed, until life ends.
	WatchPeers(life context.Context, tenant string, feed Feed) error
}

// Local is the router that never leaves this node, with what a cluster needs of the node.
type Local interface {
	Router
	// Watch follows a tenant's changes on this node, from now on.
	Watch(tenant string) (Stream[messages.Change], error)
	// HandOver drains the actors of sessions that now belong on other nodes, and
	// cuts them short after grace. Each that had work then wakes its successor.
	HandOver(grace time.Duration)
	// Busy reports whether the session has an actor on this node that is at work.
	Busy(key messages.Key) bool
	// Followed lists the sessions that have subscribers, or a reply that streams.
	Followed() []messages.Key
	// CatchUp tells a session's subscribers what another node has done to it.
	CatchUp(ctx context.Context, key messages.Key)
}

// Cluster is this node's part in a set of nodes that share one store.
type Cluster interface {
	Router
	// Join makes the node a member, and returns when it is one.
	Join(local Local) error
	// MemberLeft signals that sessions may have lost their node.
	MemberLeft() <-chan struct{}
	// Evicted delivers an error if the cluster has gone on without this node.
	Evicted() <-chan error
	// Leave gives up the membership, so that the others need not wait for it to lapse.
	Leave()
}

// SubscribeRequest asks for a session's events after a seq. It travels between nodes.
type SubscribeRequest struct {
	Key   messages.Key `json:"Key"`
	After uint64       `json:"After"`
	// Unlimited passes over the limit on subscribers, so that a caller whose message
	// was accepted can always wait for the answer.
	Unlimited bool `json:"Unlimited"`
}

// Stream delivers items in order. It is for one goroutine at a time.
type Stream[T any] interface {
	// Next waits for at least one item. The items are shared, and must not be
	// changed. After ctx's error it can be called again; any other is final.
	Next(ctx context.Context) ([]T, error)
	Close()
}

// Feed takes the changes that other nodes report.
type Feed interface {
	Add(change messages.Change)
	// Break ends a feed that would otherwise miss changes.
	Break(why *messages.Error)
}

var (
	// Tickets cross nodes, so each process counts from a random place.
	firstTicket = rand.Uint64()
	tickets     atomic.Uint64
)

// NewTicket returns a ticket that no other request has.
func NewTicket() messages.Ticket { return messages.Ticket(firstTicket + tickets.Add(1)) }

// Inspect wakes a session, which takes up its unfinished work, and returns it.
func Inspect(ctx context.Context, router Router, key messages.Key) (messages.Session, error) {
	return Value[messages.Session](router.Ask(ctx, key, messages.Envelope{Ticket: NewTicket(), Request: &messages.Inspect{}}))
}

// Value unwraps a reply whose value, if it has one, is a T.
func Value[T any](reply messages.Reply) (T, error) {
	value, _ := reply.Value.(T)
	switch {
	case reply.Refusal != nil:
		return value, reply.Refusal
	case reply.JSON != nil:
		err := messages.Unmarshal(reply.JSON, &value)
		return value, err
	default:
		return value, nil
	}
}
