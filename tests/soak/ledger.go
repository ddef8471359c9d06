package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"troupe/attachment/imagetest"
	"troupe/messages"
	"troupe/registry"
)

const (
	acceptedMessages  = "messages accepted"
	accountedMessages = "messages accounted for"
	// notePrefix starts the text of each message that a client sends.
	notePrefix = "note "
	maxFaults  = 20
)

// note is a message that a client sends. No two have the same text or image.
type note struct {
	text  string
	image []byte
	// to and accepted are set once the host has taken it.
	to       string
	accepted messages.Accepted
	shown    atomic.Bool
}

// ledger is what clients, the model and the tool have seen. It forgets a tree
// once that is audited, so it does not grow with the length of the run.
type ledger struct {
	mu      sync.Mutex
	written int
	notes   map[string]*note
	// runs holds the arguments of each run of the tool, by session.
	runs   map[string][]string
	counts map[string]int
	faults []error
}

func newLedger() *ledger {
	return &ledger{notes: map[string]*note{}, runs: map[string][]string{}, counts: map[string]int{}}
}

func (l *ledger) count(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[what]++
}

func (l *ledger) tally(what string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[what]
}

// fail records err, unless it is nil.
func (l *ledger) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.counts["faults"]++
		l.faults = append(l.faults[:min(len(l.faults), maxFaults-1)], err)
	}
}

func (l *ledger) write(task string, withImage bool) *note {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written++
	n := &note{text: fmt.Sprintf("%s%d: %s", notePrefix, l.written, task)}
	if withImage {
		n.image = bytes.Clone(imagetest.PNG(imagetest.Noise(32, 32, l.written)))
		l.counts["images"]++
	}
	l.notes[n.text] = n
	return n
}

func (l *ledger) find(text string) *note {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.notes[text]
}

// shown checks that a request has each note once and whole.
func (l *ledger) shown(request *messages.ModelRequest) {
	var seen []*note
	for _, message := range request.Messages {
		text := message.Content[0].Text
		if message.Role != messages.RoleUser || !strings.HasPrefix(text, notePrefix) {
			continue
		}
		var images []byte
		for _, ref := range messages.ImagesOf(message.Content) {
			images = append(images, request.Images[ref.AttachmentID]...)
		}
		n := l.find(text)
		if n == nil || slices.Contains(seen, n) || !bytes.Equal(images, n.image) {
			l.fail(fmt.Errorf("%s showed the model %q twice, or not as it was sent", request.SessionID, text))
			continue
		}
		n.shown.Store(true)
		seen = append(seen, n)
	}
}

// ran checks that no call runs the tool twice.
func (l *ledger) ran(call registry.ToolCall) {
	l.mu.Lock()
	id := call.Session.ID
	again := slices.Contains(l.runs[id], string(call.Arguments))
	l.runs[id] = append(l.runs[id], string(call.Arguments))
	l.counts["tool runs"]++
	l.mu.Unlock()
	if again {
		l.fail(fmt.Errorf("%s ran its call %s twice", id, call.CallID))
	}
}

// settle forgets a tree that has passed its audit.
func (l *ledger) settle(notes []*note, logs map[string][]messages.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range notes {
		delete(l.notes, n.text)
	}
	for id := range logs {
		delete(l.runs, id)
	}
	l.counts[accountedMessages] += len(notes)
	l.counts["trees audited"]++
	l.counts["children"] += len(logs) - 1
}

func (l *ledger) report(out io.Writer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, what := range slices.Sorted(maps.Keys(l.counts)) {
		fmt.Fprintf(out, "%9d %s\n", l.counts[what], what)
	}
	if len(l.notes) > 0 {
		l.faults = append(l.faults, fmt.Errorf("%d messages are not accounted for", len(l.notes)))
	}
	return errors.Join(l.faults...)
}
