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

// maxSummaryWait bounds a compaction's wait for a busy provider, which is spent in memory.
const maxSummaryWait = 5 * time.Minute

var compactCommand = messages.CommandInfo{Name: "compact", Description: "Replace the older history with a summary, in requests only"}

// compaction makes the model calls that write a summary.
type compaction struct {
	summariser *transcript.Summariser
	job        Job
	model      registry.Model
	failures   int
	// unlogged counts the last call, until another begins or the compaction ends.
	unlogged messages.UsageAdded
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
	model, failure := d.model(d.Settings.Model)
	if failure != nil {
		return "", failure
	}
	if !startCompaction(d, model, d.project(model, transcript.Trial{}), messages.CompactionStarted{Trigger: transcript.ByCommand, CommandID: call.id}) {
		return "There is nothing to compact yet.", nil
	}
	d.compaction.ticket = call.ticket
	return "", feature.ErrUnderWay
}

func compactionTerms(d *decision, trigger string) transcript.Compaction {
	terms := transcript.Compaction{Trigger: trigger, Pinned: func(entry *transcript.Entry) bool {
		return slices.ContainsFunc(d.Features.All(), func(f feature.Feature) bool { return f.Pins(&d.session, entry) })
	}}
	if d.Last.Open {
		terms.TurnStart = d.Last.Start
	}
	return terms
}

// startCompaction begins to summarise the older entries, or reports false if too little would be gained.
func startCompaction(d *decision, model registry.Model, p *transcript.Projection, start messages.CompactionStarted) bool {
	summariser := p.Compact(compactionTerms(d, start.Trigger))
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
	if c.unlogged.Usage != (messages.Usage{}) {
		// Only what is logged outlasts a restart or a deletion.
		d.Emit(new(c.unlogged))
		c.unlogged = messages.UsageAdded{}
	}
	c.job = d.newJob()
	request := c.summariser.Request(d.ID())
	var images []messages.Ref
	for _, message := range request.Messages {
		images = append(images, messages.ImagesOf(message.Content)...)
	}
	d.effect(CallModel{
		Job: c.job, Model: c.model, Request: request, Images: images, Tokens: c.summariser.Tokens(),
		Delay: delay, Failures: c.failures, MustWait: true, Trace: d.currentSpan(""),
	})
}

var cutSummary = &messages.Failure{Kind: messages.FailureRequest, Message: "the summary was cut off at the model's limit on output; raise max_tokens"}

func (c *compaction) result(d *decision, result Result) {
	switch result := result.(type) {
	case ModelUnavailable:
		c.giveUp(d, result.Failure)
	case ImagesUnreadable:
		// The pieces hold no images.
		c.summariser.UsePieces()
		c.call(d, 0)
	case ModelFailed:
		if result.usedTokens() {
			c.count(result.Partial)
		}
		c.failed(d, result.Failure)
	case ModelReplied:
		c.count(messages.ModelReply(result))
		switch {
		case result.Truncated:
			c.failed(d, cutSummary)
		case !c.summariser.Add(result.Content):
			c.failed(d, emptyReply)
		case c.summariser.Done():
			c.end(d, nil)
		default:
			c.failures = 0
			c.call(d, 0)
		}
	}
}

func (c *compaction) count(reply messages.ModelReply) {
	c.unlogged.Model = c.model.Name
	c.unlogged.Usage, c.unlogged.Estimated = Count(c.model.ModelInfo, c.summariser.Tokens(), reply)
}

func (c *compaction) failed(d *decision, failure *messages.Failure) {
	blamesRequest := failure.Kind == messages.FailureEmpty || !failure.Kind.Retryable() && failure.Kind != messages.FailureBudget
	if blamesRequest && !failure.Final && c.summariser.UsePieces() {
		c.call(d, 0)
		return
	}
	// At the threshold the request still fits, and the next step will try again:
	// the user need not sit through retries.
	patient := d.Compaction.Trigger != transcript.ByThreshold
	c.failures++
	delay := backoff(d.Env, failure, c.failures)
	retries, longest := d.Limits.MaxRetries, maxBackoff
	if isBusy(failure) && d.Compaction.Trigger == transcript.ByOverflow && retries > 0 {
		// The turn can't go on without the summary, and smaller pieces would make a poorer one.
		retries, longest = retries+busyRetries, maxSummaryWait
	}
	// A piece may be too large whatever the provider calls that, if it has just refused the whole.
	maybeTooMuch := isTooMuch(failure) || failure == cutSummary || d.Compaction.Trigger == transcript.ByOverflow && failure.Kind != messages.FailureBudget
	switch {
	case failure.Final:
		c.giveUp(d, failure)
	case patient && failure.Kind.Retryable() && c.failures <= retries && delay <= longest:
		c.call(d, delay)
	case maybeTooMuch && c.summariser.Shrink():
		c.call(d, 0)
	default:
		c.giveUp(d, failure)
	}
}

func (c *compaction) giveUp(d *decision, failure *messages.Failure) {
	forStep := d.Compaction.Trigger == transcript.ByOverflow && d.step != nil
	c.end(d, failure)
	if forStep {
		d.step.compactionFailed(failure)
	}
}

func (c *compaction) abort(d *decision, why string) {
	if reply, billed := d.cutOff(c.job); billed {
		c.count(reply)
	}
	c.end(d, &messages.Failure{Kind: messages.FailureRequest, Message: why})
}

func (c *compaction) end(d *decision, failure *messages.Failure) {
	ended, commandID := c.summariser.Result, d.Compaction.CommandID
	d.compaction = nil
	var err error
	if failure != nil {
		ended = messages.CompactionEnded{Error: failure}
		err = fmt.Errorf("nothing was compacted: %w", failure)
	}
	ended.Model, ended.Usage = c.model.Name, c.unlogged.Usage
	d.Emit(&ended)
	if commandID != "" {
		commandCall{ticket: c.ticket, id: commandID}.close(d, "Replaced the older history with a summary.", err)
	}
}
