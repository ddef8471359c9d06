package session

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/diagnosis"
	"troupe/messages"
)

// ruledModel refuses the requests that break a rule, which the session does not know.
type ruledModel struct {
	// words may not occur in a text or as the name of a tool, nor images by their names.
	words, images       []string
	maxBytes, maxImages int
	failure             ModelFailed
	// down, unless nil, says whether the model is away at this moment.
	down func() bool

	calls, answered int
	// last is the latest request whose reply the session was to keep.
	last *messages.ModelRequest
}

func (m *ruledModel) takes(call CallModel) bool {
	size := 0
	for _, message := range call.Request.Messages {
		size += blocks.TextBytes(message.Content)
		if slices.ContainsFunc(m.words, func(word string) bool { return strings.Contains(messages.TextOf(message.Content), word) }) {
			return false
		}
	}
	return (m.maxBytes == 0 || size <= m.maxBytes) && (m.maxImages == 0 || len(call.Images) <= m.maxImages) &&
		!slices.ContainsFunc(call.Images, func(ref messages.Ref) bool { return slices.Contains(m.images, ref.Name) }) &&
		!slices.ContainsFunc(call.Request.Tools, func(tool messages.ToolSpec) bool { return slices.Contains(m.words, tool.Name) })
}

// run plays the model, its watch and the clock until the session needs none of them.
func (m *ruledModel) run(h *host) {
	for moves := 0; ; moves++ {
		h.check(moves < 5000, "the turn never ends")
		call, calling := job[CallModel](h, nil)
		check, checking := job[CheckModel](h, nil)
		switch down := m.down != nil && m.down(); {
		case checking && down:
			h.end(check.Job, outage)
		case checking:
			h.end(check.Job, ModelWell{})
		case calling && down:
			// The outage lasts at least until the watch has noticed it.
			h.end(call.Job, fails(messages.FailureOverloaded, 503))
			m.sitOutOutage(h)
		case calling:
			m.answer(h, call)
		case h.WaitsFor() != nil:
			h.request(&messages.Retry{Admitted: h.WaitsFor()[0]})
		case !h.WakeAt().IsZero():
			h.tick()
		default:
			return
		}
	}
}

func (m *ruledModel) sitOutOutage(h *host) {
	for h.Turn != nil && h.WaitsFor() == nil {
		if len(h.jobs) == 0 {
			h.tick()
		} else {
			h.end(JobOf(h.jobs[0]), outage)
		}
	}
}

func (m *ruledModel) answer(h *host, call CallModel) {
	m.calls++
	if !m.takes(call) {
		h.end(call.Job, m.failure)
		return
	}
	m.answered++
	if isStep(call) && !call.Silent {
		m.last = call.Request
	}
	h.end(call.Job, replies(text("ok")))
}

// maxCallsForAMessage is what one pass of the diagnosis can cost at a model that does not fail by chance:
// the request and its retries, two experiments to begin with, the search, and four smaller forms.
// Under a rate limit each of those has its retries too.
func maxCallsForAMessage(limits *Limits, failure *messages.Failure) int {
	const summariserCalls = 40
	tries, others := limits.MaxRetries+1, 2+diagnosis.MaxExperiments+4
	if failure.Kind == messages.FailureRateLimit {
		others *= tries
	}
	if isBusy(failure) {
		tries += busyRetries
	}
	return tries + others + summariserCalls
}

// TestAnyHiddenRule draws a provider with a rule, a way of refusing and outages. Each
// message must be answered whole, or its sender told why not, and a plain one must work after it.
func TestAnyHiddenRule(t *testing.T) {
	worst := 0
	rapid.Check(t, func(t *rapid.T) {
		model := &ruledModel{failure: oneOf(t, "refusal",
			fails(messages.FailureRequest, 400), fails(messages.FailureRequest, 404), fails(messages.FailureRequest, 413),
			fails(messages.FailureAuth, 401), fails(messages.FailureAuth, 403), fails(messages.FailureQuota, 402),
			fails(messages.FailureRefused, 0), fails(messages.FailureOverflow, 400), fails(messages.FailureRateLimit, 429),
			fails(messages.FailureServer, 500), fails(messages.FailureOverloaded, 503), fails(messages.FailureStream, 0))}
		switch oneOf(t, "rule", "size", "string", "image", "images", "tool", "none") {
		case "size":
			model.maxBytes = rapid.IntRange(4000, 30_000).Draw(t, "limit")
		case "images":
			model.maxImages = rapid.IntRange(1, 3).Draw(t, "limit")
		case "image":
			model.images = []string{"odd.png"}
		case "string":
			model.words = []string{"forbidden"}
		case "tool":
			model.words = []string{oneOf(t, "tool", "write", "get_goal")}
		}
		outages, passes := rapid.IntRange(0, 4).Draw(t, "outages"), 0
		model.down = func() bool {
			down := outages > 0 && rapid.IntRange(0, 19).Draw(t, "down") == 19
			if down {
				outages, passes = outages-1, passes+1
			}
			return down
		}
		h := newRoot(t, "unknown")
		send := func(content ...messages.Block) (whole bool) {
			from := len(h.log)
			model.calls, passes = 0, 1
			h.prompt(messages.Queue, content...)
			model.run(h)
			worst = max(worst, model.calls/passes)
			h.check(model.calls <= passes*maxCallsForAMessage(h.env.Limits, model.failure.Failure), fmt.Sprint("one message cost ", model.calls, " calls"))
			if h.Last.Reason != messages.EndCompleted {
				ended, _ := h.log[h.Last.End-1].Data.(*messages.TurnEnded)
				h.check(ended != nil && ended.Error != nil, "a turn fails without a reason")
				return false
			}
			told := slices.ContainsFunc(h.log[from:], func(event messages.Event) bool { return event.Type == "images/omitted" })
			sent := model.last.Messages[len(model.last.Messages)-1].Content
			h.check(messages.TextOf(sent[len(sent)-1:]) == messages.TextOf(content), "the message's text did not reach the model")
			h.check(told || len(messages.ImagesOf(sent)) == len(messages.ImagesOf(content)), "an image is left out, and nobody is told")
			return true
		}
		for i := range rapid.IntRange(1, 12).Draw(t, "messages") {
			var content []messages.Block
			for j := range oneOf(t, "images", 0, 0, 1, 2, 5) {
				content = append(content, picture(oneOf(t, "image", fmt.Sprint(i, "-", j), fmt.Sprint(i, "+", j), "odd.png")))
			}
			content = append(content, text(oneOf(t, "word", "hello ", "hello ", "forbidden ")+filler(oneOf(t, "size", 1, 300, 900, 3000, 9000))))
			if !send(content...) || rapid.Bool().Draw(t, "plain") {
				// A refusal that is worded as a wrong key is believed once.
				believed := h.Last.Reason == messages.EndCompleted && (model.failure.Kind == messages.FailureAuth || model.failure.Kind == messages.FailureQuota)
				h.check(send(text("plain")) || believed && send(text("plain")), "a plain message fails")
			}
		}
		h.audit()
		h.checkReplay()
	})
	t.Logf("the dearest message cost %d calls", worst)
}

func TestTwoMinutesWithoutRoomForARequestCostItNothing(t *testing.T) {
	for _, busy := range []ModelFailed{fails(messages.FailureRateLimit, 429), fails(messages.FailureOverloaded, 529)} {
		h := newRoot(t, "vision")
		h.env.Jitter = 0.99
		model := &ruledModel{images: []string{"large.png"}, failure: busy}
		model.down = func() bool {
			if h.env.Now.Sub(epoch) > 2*time.Minute {
				model.images = nil
			}
			return false
		}
		h.prompt(messages.Queue, picture("large.png"), text("look"))
		model.run(h)
		h.check(h.Last.Reason == messages.EndCompleted && len(messages.ImagesOf(model.last.Messages[0].Content)) == 1, "the image is lost")
	}
}
