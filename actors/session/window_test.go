package session

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/transcript"
	"troupe/internal/testenv"
	"troupe/messages"
)

const realWindow = 8000

// windowed is a model that enforces its window, whatever the session believes.
type windowed struct {
	*rand.Rand
	// density is how many tokens it counts for each that the estimate does.
	density int
	// silent reports no usage.
	silent bool
	// summarise answers a request for a summary that fits.
	summarise func(request *messages.ModelRequest, room int) Result
}

func (w *windowed) count(request *messages.ModelRequest) int {
	size, framing := len(request.System), 0
	for _, tool := range request.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	for _, message := range request.Messages {
		for _, block := range message.Content {
			if size += len(block.Text) + len(block.Name) + len(block.Arguments); block.Type == messages.BlockImage {
				framing += 1000
			}
		}
		framing += 4
	}
	return size*w.density/4 + framing
}

func (w *windowed) answer(call CallModel) Result {
	input := w.count(call.Request)
	if input >= realWindow {
		return fails(messages.FailureOverflow, 400)
	}
	room := (realWindow - input) / w.density
	if isSummary(call) {
		return w.summarise(call.Request, room)
	}
	reply := replies(text("a" + filler(min(w.IntN(300), room))))
	for w.IntN(3) == 0 {
		reply.Content = append(reply.Content, calls("look", "{}"))
	}
	if !w.silent {
		reply.Usage = messages.Usage{InputTokens: int64(input), OutputTokens: int64(transcript.Tokens(reply.Content) * w.density)}
	}
	return reply
}

// run ends jobs until there are none. A tool's result is now and then larger than the window.
func (w *windowed) run(h *host) {
	for moves := 0; len(h.jobs) > 0; moves++ {
		h.check(moves < 5000, "the turn never ends")
		switch effect := h.jobs[0].(type) {
		case CheckModel:
			h.end(effect.Job, ModelWell{})
		case CallModel:
			h.end(effect.Job, w.answer(effect))
		case RunTool:
			h.end(effect.Job, ToolFinished{Content: blocks.Textf("%s", filler(1+w.IntN([]int{100, 100, 1000, 1000, 3000, 12_000}[w.IntN(6)])))})
		}
	}
}

// verbose writes as long a summary as the window has room for, whatever it was told.
func verbose(_ *messages.ModelRequest, room int) Result { return replies(text("s" + filler(room))) }

type windowCase struct {
	name, model string
	density     int
	silent      bool
}

var windowCases = []windowCase{
	{"known", "small", 1, false},
	{"dense", "small", 2, false},
	{"dense without usage", "small", 2, true},
	{"unknown", "unknown", 1, false},
	{"unknown and dense", "unknown", 2, false},
}

func (c windowCase) start(t *testing.T, seed uint64) (*host, *windowed) {
	return newRoot(t, c.model), &windowed{rand.New(rand.NewPCG(seed, 0)), c.density, c.silent, verbose}
}

func TestLongSessionNeverFailsATurn(t *testing.T) {
	turns := 2000
	if testenv.Race {
		turns = 200
	}
	for _, c := range windowCases {
		t.Run(c.name, func(t *testing.T) {
			h, model := c.start(t, 1)
			for range turns {
				h.prompt(messages.Queue, text("q"+filler(model.IntN(600))))
				model.run(h)
				h.check(h.Last.Reason == messages.EndCompleted, "a turn failed")
			}
			counts := map[string]int{}
			for _, event := range h.log {
				if started, ok := event.Data.(*messages.CompactionStarted); ok {
					counts[started.Trigger]++
				}
			}
			t.Logf("%d turns; compactions: %v", turns, counts)
			assert.Less(t, len(snapshot(t, &h.State)), 20*realWindow, "the state grows with the log")
			if c.name == "known" {
				assert.Zero(t, counts[transcript.ByOverflow], "an estimate that is right needs no refusal")
			}
		})
	}
}

var fact = regexp.MustCompile(`#\d+#`)

func factsIn(request *messages.ModelRequest) []string {
	var facts []string
	for _, message := range request.Messages {
		facts = append(facts, fact.FindAllString(messages.TextOf(message.Content), -1)...)
	}
	slices.Sort(facts)
	return slices.Compact(facts)
}

// A faithful summariser keeps every fact that it is shown, so a fact that is
// missing from a request was lost by the session.
func TestBadSummariserLosesNothing(t *testing.T) {
	for _, c := range windowCases {
		t.Run(c.name, func(t *testing.T) {
			h, model := c.start(t, 2)
			bad := []Result{replies(), replies(text(" \n")), fails(messages.FailureServer, 500), fails(messages.FailureRefused, 400)}
			failures, told := 0, 0
			model.summarise = func(request *messages.ModelRequest, _ int) Result {
				if model.IntN(3) == 0 {
					failures++
					return bad[model.IntN(len(bad))]
				}
				return replies(text("facts: " + strings.Join(factsIn(request), "")))
			}
			h.watch = func(h *host, out Outcome) {
				for _, effect := range out.Effects {
					if call, ok := effect.(CallModel); ok && isStep(call) && !call.Silent {
						h.check(len(factsIn(call.Request)) == told, "a request lacks something that the user said")
					}
				}
			}
			for told < 100 {
				// Twice, since one may be parted between two pieces.
				told++
				h.prompt(messages.Queue, text(fmt.Sprintf("#%d# %s #%[1]d#", told, filler(model.IntN(600)))))
				model.run(h)
			}
			require.Positive(t, failures)
			h.audit()
			h.checkReplay()
		})
	}
}

func TestNoInputWedgesASession(t *testing.T) {
	sizes := []int{1, 400, 1500, 3000, 5000, 6800, 7500, 7990, 8100, 30_000}
	seeds := uint64(40)
	if testenv.Race {
		seeds = 5
	}
	for _, c := range windowCases {
		t.Run(c.name, func(t *testing.T) {
			for seed := range seeds {
				h, model := c.start(t, seed)
				for range 6 {
					for range 1 + model.IntN(3) {
						content := []messages.Block{text(filler(sizes[model.IntN(len(sizes))]))}
						for i := range model.IntN(4) * model.IntN(2) * 4 {
							content = append(content, picture(fmt.Sprint(i)))
						}
						h.prompt([]messages.Mode{messages.Queue, messages.Steer}[model.IntN(2)], content...)
					}
					model.run(h)
					h.prompt(messages.Queue, text("are you there?"))
					model.run(h)
					h.check(h.Last.Reason == messages.EndCompleted, fmt.Sprintf("seed %d: the next message fails", seed))
				}
			}
		})
	}
}
