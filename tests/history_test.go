package tests

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// history records what clients, the model and an outside tool see of a load with
// children and tools, so that a checker can hold the logs against it.
type history struct {
	host *harness.Host
	// patience bounds one conversation.
	patience time.Duration
	// finished counts conversations, and progress ticks after each.
	finished atomic.Int64
	progress chan struct{}

	mu sync.Mutex
	// runs counts the runs of the tool by a token that is new in each reply of the
	// model.
	runs     map[string]int
	requests map[string]*mock.Request
	talks    []*talk
	faults   []error
}

// talk is one conversation, as its client saw it.
type talk struct {
	id    string
	acks  []messages.Accepted
	heard []messages.Event
}

// Each task is "SESSION n". The even ones go to a child, and each ends in a run of the tool.
const (
	tasksPerTalk = 6
	modelLatency = 30 * time.Millisecond
)

func newHistory() *history {
	return &history{patience: time.Minute, progress: make(chan struct{}), runs: map[string]int{}, requests: map[string]*mock.Request{}}
}

// config starts the model and the tool's server, and returns a host's config for them.
func (h *history) config(t *testing.T) []string {
	tool := serveTool(t, func(_ context.Context, token string) []mcp.Content {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.runs[token]++
		return []mcp.Content{&mcp.TextContent{Text: "ran"}}
	})
	model := mock.New(t, mock.Options{Forget: true, Handler: h.answer})
	return []string{model.TOML("main", mock.OpenAI), tool, `approve = "allow"`}
}

func (h *history) answer(call *mock.Call) {
	call.Text("working")
	time.Sleep(modelLatency) // So that a fault finds calls under way.
	first := call.UserTexts()[0]
	root := strings.Fields(strings.TrimPrefix(first, "child "))[0]
	h.mu.Lock()
	defer h.mu.Unlock()
	if strings.HasPrefix(first, "child ") {
		call.Text(" on ", first, ".")
	} else if last := h.requests[root]; last == nil || len(last.UserTexts()) <= len(call.UserTexts()) {
		h.requests[root] = call.Request
	}
	for _, message := range call.Fresh() {
		for _, text := range message.Texts() {
			switch {
			case message.Role != messages.RoleUser || strings.HasPrefix(text, "Subagent"):
			case strings.HasPrefix(text, root) && text[len(text)-1]%2 == 0:
				call.Tool("subagent", fmt.Sprintf(`{"description":"d","prompt":"child %s"}`, text))
			default:
				runTool(call, fmt.Sprint(text, " in call ", call.N))
			}
		}
	}
}

// load keeps conversations going until the function that it returns is called.
func (h *history) load(ctx context.Context, name string) (stop func()) {
	var (
		wg      sync.WaitGroup
		stopped atomic.Bool
	)
	for worker := range 8 {
		wg.Go(func() {
			for n := 0; !stopped.Load() && ctx.Err() == nil; n++ {
				c, err := h.converse(ctx, fmt.Sprint(name, "/", worker, "/", n))
				h.mu.Lock()
				if h.talks = append(h.talks, c); err != nil {
					h.faults = append(h.faults, fmt.Errorf("%s: %w", c.id, err))
				}
				h.mu.Unlock()
				h.finished.Add(1)
				select {
				case h.progress <- struct{}{}:
				default:
				}
			}
		})
	}
	return func() {
		stopped.Store(true)
		wg.Wait()
	}
}

// await returns when n more conversations have ended.
func (h *history) await(n int64) {
	for goal := h.finished.Load() + n; h.finished.Load() < goal; {
		<-h.progress
	}
}

func (h *history) converse(ctx context.Context, name string) (*talk, error) {
	ctx, cancel := context.WithTimeout(ctx, h.patience)
	defer cancel()
	var never outage
	view, err := persist(ctx, &never, func() (messages.Session, error) { return h.host.Create(ctx, messages.CreateRequest{RPCID: name}) })
	c := &talk{id: view.ID}
	if err != nil {
		return c, err
	}
	listened := make(chan error, 1)
	go func() {
		_, err := persist(ctx, &never, func() (any, error) { return nil, h.listen(ctx, c) })
		listened <- err
	}()
	for n := 0; n < tasksPerTalk && err == nil; n++ {
		text := fmt.Sprint(c.id, " ", n)
		request := messages.PromptRequest{RPCID: text, Mode: []messages.Mode{messages.Queue, messages.Steer}[n/2%2], Content: []messages.Part{harness.Text(text)}}
		var ack messages.Accepted
		ack, err = persist(ctx, &never, func() (messages.Accepted, error) { return h.host.Prompt(ctx, c.id, request) })
		c.acks = append(c.acks, ack)
	}
	return c, errors.Join(err, <-listened)
}

// listen follows a session from where it left off, until it has answered every task and notice.
func (h *history) listen(ctx context.Context, c *talk) error {
	stream, err := h.host.Subscribe(ctx, c.id, uint64(len(c.heard)))
	if err != nil {
		return err
	}
	defer stream.Close()
	for event, err := range stream.All() {
		if err != nil {
			return err
		}
		if event.Seq == 0 {
			continue
		}
		if c.heard = append(c.heard, event); event.Seq != uint64(len(c.heard)) {
			return messages.Errorf(messages.HostInternal, "the subscriber got event %d in place of %d", event.Seq, len(c.heard))
		}
		if _, ended := event.Data.(*messages.RunEnded); ended && len(dataOf[*messages.UserMessage](c.heard)) >= tasksPerTalk*3/2 {
			break
		}
	}
	return nil
}

func dataOf[P messages.Payload](events []messages.Event) (found []P) {
	for _, event := range events {
		if data, ok := event.Data.(P); ok {
			found = append(found, data)
		}
	}
	return found
}

// check returns what was lost, repeated or reordered since the last check.
func (h *history) check(ctx context.Context) (checked int, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	faults, logged := h.faults, map[string]int{}
	for _, c := range h.talks {
		if err := h.checkTalk(ctx, c, logged); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", c.id, err))
		}
	}
	for token, runs := range h.runs {
		if calls := logged[fmt.Sprintf(`{"token":%q}`, token)]; runs != 1 || calls != 1 {
			faults = append(faults, fmt.Errorf("the tool ran %d times for %q, which the logs call %d times", runs, token, calls))
		}
	}
	checked = len(h.talks)
	h.talks, h.faults, h.runs = nil, nil, map[string]int{}
	return checked, errors.Join(faults...)
}

func (h *history) checkTalk(ctx context.Context, c *talk, calls map[string]int) error {
	log, err := h.readLog(ctx, c.id, calls)
	if err != nil {
		return err
	}
	if len(log) < len(c.heard) || !reflect.DeepEqual(log[:len(c.heard)], c.heard) {
		return errors.New("the subscriber heard what the log does not say")
	}
	var texts []string
	last, notices := map[bool]int{true: -1, false: -1}, ""
	for _, claim := range dataOf[*messages.UserMessage](log) {
		if texts = append(texts, messages.TextOf(claim.Content)); claim.Source == messages.FromNotice {
			notices += messages.TextOf(claim.Content)
			if _, err := h.readLog(ctx, claim.Sender, calls); err != nil {
				return err
			}
			continue
		}
		i := slices.IndexFunc(c.acks, func(ack messages.Accepted) bool { return ack.MessageID == claim.MessageID })
		if i < 0 || i <= last[c.acks[i].Placement == messages.PlacedSteering] || claim.RPCID != fmt.Sprint(c.id, " ", i) {
			return fmt.Errorf("%s is claimed out of order, twice or without being acknowledged", claim.MessageID)
		}
		last[c.acks[i].Placement == messages.PlacedSteering] = i
	}
	for n := 0; n < tasksPerTalk; n += 2 {
		if count := strings.Count(notices, fmt.Sprintf("child %s %d.", c.id, n)); count != 1 {
			return fmt.Errorf("the child of task %d was heard from %d times", n, count)
		}
	}
	if len(texts) != tasksPerTalk*3/2 || !slices.Equal(texts, h.requests[c.id].UserTexts()) {
		return errors.New("the model did not get each message once, in the order of the log")
	}
	return nil
}

// readLog also counts the session's tool calls by their arguments.
func (h *history) readLog(ctx context.Context, id string, calls map[string]int) ([]messages.Event, error) {
	log, _, err := h.host.Events(ctx, id, messages.EventsRequest{})
	for i, event := range log {
		switch data := event.Data.(type) {
		case *messages.ToolCalled:
			calls[data.Arguments]++
		case *messages.TurnEnded:
			if data.Reason != messages.EndCompleted {
				err = fmt.Errorf("a turn of %s ended as %s", id, data.Reason)
			}
		}
		if event.Seq != uint64(i+1) {
			err = fmt.Errorf("the log of %s has event %d in place of %d", id, event.Seq, i+1)
		}
	}
	return log, err
}
