package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
	"troupe/registry"
)

const shuttingDown = "the host is shutting down; try again when it is back"

var compactCommand = messages.CommandInfo{Name: "compact", Description: "Replace the older history with a summary, in requests only"}

// compaction makes the model calls that write a summary.
type compaction struct {
	summariser *transcript.Summariser
	job        Job
	model      registry.Model
	failures   int
	// ticket is that of the command that asked for it, if one did.
	ticket messages.Ticket
}

func runCompact(d *decision, call commandCall) (string, error) {
	switch {
	case call.Args != "":
		return "", errors.New("/compact takes no arguments")
	case d.Compaction != nil:
		return "", errors.New("a compaction is already under way")
	case d.Draining:
		return "", errors.New(shuttingDown)
	}
	model, failure := d.model()
	if failure != nil {
		return "", failure
	}
	if !startCompaction(d, model, d.project(model, transcript.Trial{}), messages.CompactionStarted{Trigger: transcript.ByCommand, CommandID: call.id}) {
		return "There is nothing to compact yet.", nil
	}
	d.compaction.ticket = call.ticket
	return "", feature.ErrUnderWay
}

// startCompaction begins to summarise the older entries, or reports false if too little would be gained.
func startCompaction(d *decision, model registry.Model, p *transcript.Projection, start messages.CompactionStarted) bool {
	terms := transcript.Compaction{Trigger: start.Trigger, Pinned: func(entry *transcript.Entry) bool {
		return slices.ContainsFunc(d.Features.All(), func(f feature.Feature) bool { return f.Pins(&d.session, entry) })
	}}
	if d.Last.Open {
		terms.TurnStart = d.Last.Start
	}
	summariser := p.Compact(terms)
	if summariser == nil {
		return false
	}
	d.Emit(&start)
	d.compaction = &compaction{summariser: summariser, model: model}
	d.compaction.call(d, 0)
	return true
}

func (c *compaction) call(d *decision, delay time.Duration) {
	if d.Draining {
		c.end(d, &messages.Failure{Kind: messages.FailureRestart, Message: shuttingDown})
		return
	}
	c.job = d.newJob()
	d.effect(CallModel{Job: c.job, Model: c.model, Delay: delay, Request: c.summariser.Request(d.ID())})
}

func (c *compaction) result(d *decision, result Result) {
	switch result := result.(type) {
	case ModelFailed:
		c.failed(d, result.Failure)
	case ModelReplied:
		switch {
		case !c.summariser.Add(messages.ModelReply(result)):
			c.failed(d, emptyReply)
		case c.summariser.Done():
			c.end(d, nil)
		default:
			c.failures = 0
			c.call(d, 0)
		}
	}
}

func (c *compaction) failed(d *decision, failure *messages.Failure) {
	if isTooMuch(failure) && c.summariser.Shrink() {
		c.call(d, 0)
		return
	}
	// At the threshold the request still fits, and the next step will try again:
	// the user need not sit through the retries.
	trigger := d.Compaction.Trigger
	if delay, again := backoff(d.Env, failure, c.failures); again && trigger != transcript.ByThreshold {
		c.failures++
		c.call(d, delay)
		return
	}
	c.end(d, failure)
	if trigger == transcript.ByOverflow {
		d.failTurn(&messages.Failure{
			Kind: failure.Kind, Status: failure.Status,
			Message: "the context is full, and summarising it failed: " + failure.Message,
		})
	}
}

func (c *compaction) abort(d *decision, why string) {
	d.effect(Stop{c.job})
	c.end(d, &messages.Failure{Kind: messages.FailureRequest, Message: why})
}

func (c *compaction) end(d *decision, failure *messages.Failure) {
	ended, commandID := c.summariser.Result, d.Compaction.CommandID
	d.compaction = nil
	var err error
	if failure != nil {
		ended = messages.CompactionEnded{Usage: ended.Usage, Error: failure}
		err = fmt.Errorf("nothing was compacted: %w", failure)
	}
	d.Emit(&ended)
	if commandID != "" {
		commandCall{ticket: c.ticket, id: commandID}.close(d, "Replaced the older history with a summary.", err)
	}
}
