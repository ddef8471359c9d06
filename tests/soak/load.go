package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"troupe/attachment/imagetest"
	"troupe/messages"
)

const (
	maxVisitors = 256
	// After lifeInVisits a tree is audited, deleted and replaced. So the data has a
	// steady size after that many rounds, and anything that still grows is a leak.
	lifeInVisits = 3
)

// tree is a top-level session, and what has been sent into it and its children.
type tree struct {
	id     string
	notes  []*note
	visits int
}

// load visits the trees in turn.
type load struct {
	host  *host
	books *ledger
	// idle holds the trees that have no visitor.
	idle   chan *tree
	stalls sync.WaitGroup
}

func (l *load) populate(ctx context.Context, sessions int) error {
	l.idle = make(chan *tree, sessions)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range sessions {
		group.Go(func() error {
			t := &tree{}
			err := l.renew(ctx, t)
			t.visits = i % lifeInVisits
			l.idle <- t
			return err
		})
	}
	return group.Wait()
}

func (l *load) renew(ctx context.Context, t *tree) error {
	view, err := l.host.Create(ctx, messages.CreateRequest{})
	*t = tree{id: view.ID}
	return err
}

// run starts visits until done is closed, and waits for them.
func (l *load) run(ctx context.Context, done <-chan struct{}, rate float64) {
	var visitors errgroup.Group
	visitors.SetLimit(maxVisitors)
	defer l.stalls.Wait()
	defer func() { _ = visitors.Wait() }()
	for tick := time.Tick(time.Duration(float64(time.Second) / rate)); ; {
		select {
		case <-done:
			return
		case <-tick:
			t := <-l.idle
			visitors.Go(func() error {
				l.books.fail(l.visit(ctx, t))
				l.idle <- t
				return nil
			})
		}
	}
}

func (l *load) visit(ctx context.Context, t *tree) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if err := l.converse(ctx, t); err != nil {
		return err
	}
	if t.visits++; t.visits < lifeInVisits {
		return nil
	}
	return errors.Join(l.audit(ctx, t), l.host.Delete(ctx, t.id), l.renew(ctx, t))
}

func (l *load) converse(ctx context.Context, t *tree) error {
	if oneIn(100) {
		return l.stall(ctx, t)
	}
	if oneIn(25) {
		return l.startChild(ctx, t)
	}
	tasks := []string{chat, chat, chat, chat, chat, chat, chat, useTool, useTool, delegate}
	for left := rand.N(3); left >= 0; left-- {
		if err := l.send(ctx, t, l.books.write(tasks[rand.N(len(tasks))], oneIn(10)), left == 0); err != nil {
			return err
		}
	}
	return nil
}

func (n *note) content() []messages.Part {
	content := []messages.Part{{Type: messages.BlockText, Text: n.text}}
	if n.image != nil {
		content = append(content, imagetest.Upload("noise.png", n.image).Part())
	}
	return content
}

func (l *load) send(ctx context.Context, t *tree, n *note, wait bool) error {
	request := messages.PromptRequest{RPCID: n.text, Content: n.content()}
	if oneIn(5) {
		request.Mode = messages.Steer
	}
	n.to = t.id
	return l.submit(ctx, t, n, func() (err error) {
		if wait {
			answer, err := l.host.PromptAndWait(ctx, t.id, request)
			n.accepted = answer.Accepted
			return err
		}
		n.accepted, err = l.host.Prompt(ctx, t.id, request)
		return err
	})
}

func (l *load) startChild(ctx context.Context, t *tree) error {
	n := l.books.write(useTool, oneIn(2))
	return l.submit(ctx, t, n, func() error {
		child, err := l.host.StartSubagent(ctx, t.id, messages.SubagentRequest{RPCID: n.text, Content: n.content()})
		n.to = child.ID
		return err
	})
}

// submit repeats a request for as long as the host says that it may be.
func (l *load) submit(ctx context.Context, t *tree, n *note, request func() error) error {
	err := request()
	for messages.CodeOf(err) == messages.HostUnavailable && pause(ctx, 50*time.Millisecond) {
		l.books.count("requests repeated")
		err = request()
	}
	if err != nil {
		return fmt.Errorf("sending %q to %s: %w", n.text, t.id, err)
	}
	t.notes = append(t.notes, n)
	l.books.count(acceptedMessages)
	return nil
}

// stall subscribes, has the model ramble, and reads nothing. The turn must end all the same.
func (l *load) stall(ctx context.Context, t *tree) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.host.address)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(conn, "GET /v1/sessions/%s/events HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nAccept: text/event-stream\r\n\r\n",
		t.id, l.host.address, token)
	err = errors.Join(err, l.send(ctx, t, l.books.write(ramble, false), true))
	l.stalls.Go(func() {
		defer conn.Close()
		time.Sleep(2 * writeTimeout)
		// A stream that is still open had too little to stall on, as when the model failed.
		_ = conn.SetReadDeadline(time.Now().Add(writeTimeout))
		if _, err := io.Copy(io.Discard, conn); !errors.Is(err, os.ErrDeadlineExceeded) {
			l.books.count("stalled subscribers that were dropped")
		}
		l.books.count("stalled subscribers")
	})
	return err
}

// auditAll ends the load.
func (l *load) auditAll(ctx context.Context) {
	close(l.idle)
	var auditors sync.WaitGroup
	for range 16 {
		auditors.Go(func() {
			for t := range l.idle {
				l.books.fail(l.audit(ctx, t))
			}
		})
	}
	auditors.Wait()
}
