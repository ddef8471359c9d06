package cluster

import (
	"context"
	"time"

	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/messages"
)

// upstream is a subscription on the node that a session lives on, this one or another.
type upstream struct {
	key   messages.Key
	owner string
	next  func() ([]messages.Record, error)
	// detach makes next fail.
	detach context.CancelFunc
}

// follower is a subscription that goes wherever its session does. It asks each
// node for what follows the last event that it has, so a move leaves no gap.
type follower struct {
	node    *Node
	request routing.SubscribeRequest
	life    context.Context
	close   context.CancelFunc
	// records is closed after err is set.
	records chan []messages.Record
	err     error
}

// Subscribe implements [routing.Router].
func (n *Node) Subscribe(ctx context.Context, request routing.SubscribeRequest) (routing.Stream[messages.Record], error) {
	f := &follower{node: n, request: request, records: make(chan []messages.Record)}
	f.life, f.close = context.WithCancel(n.life)
	stop := context.AfterFunc(ctx, f.close)
	a, err := f.attach()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	go f.pump(a)
	return f, nil
}

// attach keeps trying while the session is between nodes.
func (f *follower) attach() (*upstream, error) {
	for deadline := time.Now().Add(retryFor); ; {
		v := f.node.view.Load()
		a, err := f.node.attach(f.life, v, f.request)
		if err == nil || !f.temporary(err) || time.Now().After(deadline) {
			return a, err
		}
		if !f.node.pause(f.life, v) {
			return nil, errLeft
		}
	}
}

func (f *follower) temporary(err error) bool {
	return refusal.For(err, f.request.Key.ID, &f.node.log).Code == messages.HostUnavailable
}

func (n *Node) attach(life context.Context, v *view, request routing.SubscribeRequest) (*upstream, error) {
	ctx, detach := context.WithCancel(life)
	a := &upstream{key: request.Key, owner: v.owner(request.Key), detach: detach}
	n.upstreams.Store(a, nil)
	context.AfterFunc(ctx, func() { n.upstreams.Delete(a) })
	var err error
	switch {
	case n.view.Load() != v:
		err = errMoved
	case a.owner != v.self:
		a.next, err = openPages[messages.Record](ctx, v, a.owner, callSubscribe, request)
	default:
		var local routing.Stream[messages.Record]
		local, err = n.local.Subscribe(ctx, request)
		if err == nil {
			a.next = func() ([]messages.Record, error) { return local.Next(ctx) }
			context.AfterFunc(ctx, local.Close)
		}
	}
	if err != nil {
		detach()
	}
	return a, err
}

// detachMoved detaches the subscriptions whose sessions now live elsewhere.
func (n *Node) detachMoved() {
	v := n.view.Load()
	for key := range n.upstreams.Range {
		if a := key.(*upstream); v.owner(a.key) != a.owner {
			a.detach()
		}
	}
}

func (f *follower) pump(a *upstream) {
	defer close(f.records)
	// It has its place, and must not lose it to the limit when it moves.
	f.request.Unlimited = true
	for f.err == nil {
		f.err = f.forward(a)
		a.detach()
		switch {
		case f.life.Err() != nil:
			f.err = errLeft
		case f.temporary(f.err) && f.node.pause(f.life, f.node.view.Load()):
			a, f.err = f.attach()
		}
	}
}

func (f *follower) forward(a *upstream) error {
	for {
		records, err := a.next()
		if err != nil {
			return err
		}
		for _, record := range records {
			f.request.After = max(f.request.After, record.Seq)
		}
		select {
		case f.records <- records:
		case <-f.life.Done():
			return errLeft
		}
	}
}

func (f *follower) Next(ctx context.Context) ([]messages.Record, error) {
	select {
	case records, open := <-f.records:
		if !open {
			return nil, f.err
		}
		return records, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *follower) Close() { f.close() }

// WatchPeers implements [routing.Router]. When the members change, the feed breaks: a
// new one opens with all that is not idle, and so makes up for what was missed.
func (n *Node) WatchPeers(life context.Context, tenant string, feed routing.Feed) error {
	v := n.view.Load()
	for address := range v.peers {
		next, err := openPages[messages.Change](life, v, address, callWatch, tenant)
		if err != nil {
			return err
		}
		go func() {
			defer feed.Break(errMoved)
			for changes, err := next(); err == nil; changes, err = next() {
				for _, change := range changes {
					feed.Add(change)
				}
			}
		}()
	}
	stop := context.AfterFunc(v.current, func() { feed.Break(errMoved) })
	context.AfterFunc(life, func() { stop() })
	return nil
}
