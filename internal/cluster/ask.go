package cluster

import (
	"context"
	"sync"
	"time"

	"troupe/messages"
)

const (
	// patience covers a node's eviction, or its drain, so that callers see a pause and no error.
	patience   = 20 * time.Second
	retryEvery = 100 * time.Millisecond
	tellWithin = 2 * time.Second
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

// Ask implements [actors.Router]. It tries again for as long as that can't make
// the request take effect twice.
func (n *Node) Ask(ctx context.Context, key messages.Key, envelope messages.Envelope) messages.Reply {
	for deadline := time.Now().Add(patience); ; {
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
		return messages.Reply{Refusal: messages.Errorf(messages.RequestInvalid, "the request is not valid JSON: %v", err)}
	}
	call, hangUp := context.WithCancel(n.life)
	stream, err := v.dial(call, owner, callAsk)
	if err != nil {
		hangUp()
		return messages.Reply{Refusal: errUnreachable, Untaken: true}
	}
	var reply messages.Reply
	if err = stream.SendMsg(request); err == nil {
		stop := context.AfterFunc(ctx, func() { _ = stream.CloseSend() })
		err = stream.RecvMsg(&reply)
		stop()
	}
	if err != nil {
		reply = messages.Reply{Refusal: errUnreachable, Untaken: repeatable(envelope)}
	}
	if holdsPlace(envelope, reply) {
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

func holdsPlace(envelope messages.Envelope, reply messages.Reply) bool {
	_, reserves := envelope.Request.(*messages.Reserve)
	return reserves && reply.Refusal == nil
}

// Withdraw implements [actors.Router].
func (n *Node) Withdraw(key messages.Key, ticket messages.Ticket) {
	if hangUp, elsewhere := n.reservations.LoadAndDelete(ticket); elsewhere {
		hangUp.(context.CancelFunc)()
	}
	n.local.Withdraw(key, ticket)
}

// Gone implements [actors.Router]. A node that misses the news finds out at its next commit.
func (n *Node) Gone(tenant string, ids []string) {
	n.local.Gone(tenant, ids)
	v, byOwner := n.view.Load(), map[string][]string{}
	for _, id := range ids {
		if owner := v.owner(messages.Key{Tenant: tenant, ID: id}); owner != v.self {
			byOwner[owner] = append(byOwner[owner], id)
		}
	}
	var telling sync.WaitGroup
	for owner, ids := range byOwner {
		telling.Go(func() { n.tell(v, owner, &news{Tenant: tenant, IDs: ids}) })
	}
	telling.Wait()
}

// Publish implements [actors.Router].
func (n *Node) Publish(key messages.Key, record messages.Record) {
	v := n.view.Load()
	owner := v.owner(key)
	if owner == v.self {
		n.local.Publish(key, record)
		return
	}
	told := make(chan struct{})
	earlier, waits := n.publishing.Swap(key, told)
	go func() {
		if waits {
			<-earlier.(chan struct{})
		}
		n.tell(v, owner, &news{Tenant: key.Tenant, IDs: []string{key.ID}, Record: &record})
		close(told)
		n.publishing.CompareAndDelete(key, told)
	}()
}

func (n *Node) tell(v *view, address string, what *news) {
	ctx, cancel := context.WithTimeout(n.life, tellWithin)
	defer cancel()
	if stream, err := v.dial(ctx, address, callTell); err == nil && stream.SendMsg(what) == nil {
		// This returns when the other node has acted.
		_ = stream.RecvMsg(&struct{}{})
	}
}
