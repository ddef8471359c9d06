package cluster

import (
	"context"
	"time"

	"troupe/actors"
	"troupe/messages"
)

// attachment is a subscription on the node that a session lives on, this one or another.
type attachment struct {
	key   messages.Key
	owner string
	next  func() ([]messages.Record, error)
	// detach makes next fail.
	detach context.CancelFunc
}

// follower is a subscription that goes wherever its session does. It asks each
// node for what follows the last event that it has, so a move leaves no gap.
type follower struct {
	node     *Node
	interest actors.Interest
	life     context.Context
	close    context.CancelFunc
	// records is closed after err is set.
	records chan []messages.Record
	err     error
}

// Subscribe implements [actors.Router].
func (n *Node) Subscribe(ctx context.Context, interest actors.Interest) (actors.Subscription, error) {
	f := &follower{node: n, interest: interest, records: make(chan []messages.Record)}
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
func (f *follower) attach() (*attachment, error) {
	for deadline := time.Now().Add(patience); ; {
		v := f.node.view.Load()
		a, err := f.node.attach(f.life, v, f.interest)
		if err == nil || !f.passing(err) || time.Now().After(deadline) {
			return a, err
		}
		if !f.node.pause(f.life, v) {
			return nil, errLeft
		}
	}
}

func (f *follower) passing(err error) bool {
	return f.node.local.Refusal(f.interest.Key, err).Code == messages.HostUnavailable
}

func (n *Node) attach(life context.Context, v *view, interest actors.Interest) (*attachment, error) {
	ctx, detach := context.WithCancel(life)
	a := &attachment{key: interest.Key, owner: v.owner(interest.Key), detach: detach}
	n.attachments.Store(a, nil)
	context.AfterFunc(ctx, func() { n.attachments.Delete(a) })
	var err error
	switch {
	case n.view.Load() != v:
		err = errMoved
	case a.owner != v.self:
		a.next, err = openPages[messages.Record](ctx, v, a.owner, callSubscribe, interest)
	default:
		var local actors.Subscription
		if local, err = n.local.Subscribe(ctx, interest); err == nil {
			a.next = func() ([]messages.Record, error) { return local.Next(ctx) }
			context.AfterFunc(ctx, local.Close)
		}
	}
	if err != nil {
		detach()
	}
	return a, err
}

// breakMoved detaches the subscriptions whose sessions now live elsewhere.
func (n *Node) breakMoved() {
	v := n.view.Load()
	for key := range n.attachments.Range {
		if a := key.(*attachment); v.owner(a.key) != a.owner {
			a.detach()
		}
	}
}

func (f *follower) pump(a *attachment) {
	defer close(f.records)
	// It has its place, and must not lose it to the limit when it moves.
	f.interest.Unlimited = true
	for f.err == nil {
		f.err = f.forward(a)
		a.detach()
		switch {
		case f.life.Err() != nil:
			f.err = errLeft
		case f.passing(f.err) && f.node.pause(f.life, f.node.view.Load()):
			a, f.err = f.attach()
		}
	}
}

func (f *follower) forward(a *attachment) error {
	for {
		records, err := a.next()
		if err != nil {
			return err
		}
		for _, record := range records {
			f.interest.After = max(f.interest.After, record.Seq)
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

// Join implements [actors.Router]. When the members change, the feed breaks: a
// new one opens with all that is not idle, and so makes up for what was missed.
func (n *Node) Join(life context.Context, tenant string, feed *actors.Feed) error {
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
