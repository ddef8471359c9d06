package cluster

import (
	"context"
	"sync"
	"time"

	"troupe/messages"
)

const (
	// retryFor is long enough for a node's eviction, or its drain, so that callers see a pause and no error.
	retryFor     = 20 * time.Second
	retryEvery   = 100 * time.Millisecond
	notifyWithin = 2 * time.Second
)

// pause waits before another try, and reports false if there should be none.
func (n *Node) pause(ctx context.Context, v *view) bool {
	select {
	case <-time.After(retryEvery):
	case <-v.current.Done():
	case <-ctx.Done():
	case <-n.life.Done():
	}
	return ctx.Err() == nil && n.life.Err() == nil
}

// Ask implements [routing.Router]. It tries again for as long as that can't make
// the request take effect twice.
func (n *Node) Ask(ctx context.Context, key messages.Key, envelope messages.Envelope) messages.Reply {
	for deadline := time.Now().Add(retryFor); ; {
		v := n.view.Load()
		owner := v.owner(key)
		if owner == v.self {
			return n.local.Ask(ctx, key, envelope)
		}
		reply := n.askPeer(ctx, v, owner, key, envelope)
		if !reply.Untaken || time.Now().After(deadline) || !n.pause(ctx, v) {
			return reply
		}
	}
}

func (n *Node) askPeer(ctx context.Context, v *view, owner string, key messages.Key, envelope messages.Envelope) messages.Reply {
	request, err := newAsk(key, envelope)
	if err != nil {
		return messages.Reply{Refusal: messages.Invalid("the request is not valid JSON: %v", err)}
	}
	call, hangUp := context.WithCancel(n.life)
	stream, err := v.dial(call, owner, callAsk)
	if err != nil {
		hangUp()
		return messages.Reply{Refusal: errUnreachable, Untaken: true}
	}
	var reply messages.Reply
	err = stream.SendMsg(request)
	if err == nil {
		stop := context.AfterFunc(ctx, func() { _ = stream.CloseSend() })
		err = stream.RecvMsg(&reply)
		stop()
	}
	if err != nil {
		reply = messages.Reply{Refusal: errUnreachable, Untaken: repeatable(envelope)}
	}
	if holdsReservation(envelope, reply) {
		n.reservations.Store(envelope.Ticket, hangUp)
	} else {
		hangUp()
	}
	return reply
}

// repeatable reports whether a request may be sent again without knowing if it arrived.
func repeatable(envelope messages.Envelope) bool {
	switch envelope.Request.(type) {
	case *messages.Reserve, *messages.Mail, *messages.Inspect:
		return true
	default:
		return envelope.RPC != nil
	}
}

func holdsReservation(envelope messages.Envelope, reply messages.Reply) bool {
	_, reserves := envelope.Request.(*messages.Reserve)
	return reserves && reply.Refusal == nil
}

// Withdraw implements [routing.Router].
func (n *Node) Withdraw(key messages.Key, ticket messages.Ticket) {
	if hangUp, elsewhere := n.reservations.LoadAndDelete(ticket); elsewhere {
		hangUp.(context.CancelFunc)()
	}
	n.local.Withdraw(key, ticket)
}

// Deleted implements [routing.Router]. A node that misses the notice finds out at its next commit.
func (n *Node) Deleted(tenant string, ids []string) {
	n.local.Deleted(tenant, ids)
	v, byOwner := n.view.Load(), map[string][]string{}
	for _, id := range ids {
		if owner := v.owner(messages.Key{Tenant: tenant, ID: id}); owner != v.self {
			byOwner[owner] = append(byOwner[owner], id)
		}
	}
	var notifying sync.WaitGroup
	for owner, ids := range byOwner {
		notifying.Go(func() { n.notify(v, owner, &notice{Tenant: tenant, IDs: ids}) })
	}
	notifying.Wait()
}

// Publish implements [routing.Router].
func (n *Node) Publish(key messages.Key, record messages.Record) {
	v := n.view.Load()
	owner := v.owner(key)
	if owner == v.self {
		n.local.Publish(key, record)
		return
	}
	sent := make(chan struct{})
	earlier, waits := n.publishing.Swap(key, sent)
	go func() {
		if waits {
			<-earlier.(chan struct{})
		}
		n.notify(v, owner, &notice{Tenant: key.Tenant, IDs: []string{key.ID}, Record: &record})
		close(sent)
		n.publishing.CompareAndDelete(key, sent)
	}()
}

func (n *Node) notify(v *view, address string, what *notice) {
	ctx, cancel := context.WithTimeout(n.life, notifyWithin)
	defer cancel()
	if stream, err := v.dial(ctx, address, callNotify); err == nil && stream.SendMsg(what) == nil {
		// This returns when the other node has acted.
		_ = stream.RecvMsg(&struct{}{})
	}
}
