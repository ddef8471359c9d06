package session

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

func TestWaitingTextIsBounded(t *testing.T) {
	h := newRoot(t, "unknown")
	h.prompt(messages.Queue, text("running"))
	h.prompt(messages.Queue, text("x"))
	largest := strings.Repeat("x", h.env.Limits.MaxTextBytes)
	for range 7 {
		require.Nil(t, h.prompt(messages.Steer, text(largest)).Replies[0].Refusal)
	}
	assert.Equal(t, messages.InboxFull, h.prompt(messages.Steer, text(largest)).Replies[0].Refusal.Code)

	h.prompt(messages.Queue, text("x"))
	grow := &messages.Edit{MessageID: h.Inbox.FollowUps[0].MessageID, EditRequest: messages.EditRequest{Text: &largest}}
	assert.Equal(t, messages.InboxFull, h.request(grow).Replies[0].Refusal.Code)
}

func TestOldestIsOfBothLists(t *testing.T) {
	h := newRoot(t, "vision")
	assert.Zero(t, h.Inbox.Oldest())
	for _, mode := range []messages.Mode{messages.Queue, messages.Queue, messages.Steer} {
		h.env.Now = h.env.Now.Add(time.Second)
		h.prompt(mode, text("hello"))
	}
	assert.Equal(t, epoch.Add(2*time.Second), h.Inbox.Oldest())
}

func TestCitationsFollowTheLog(t *testing.T) {
	h := newRoot(t, "vision")
	h.prompt(messages.Queue, picture("claimed"))
	h.prompt(messages.Queue, picture("waiting"))
	h.prompt(messages.Steer, picture("removed"))
	h.request(&messages.Edit{MessageID: h.Inbox.FollowUps[0].MessageID, EditRequest: messages.EditRequest{Text: new("caption")}})
	removing.play(h)
	h.end(JobOf(h.jobs[0]), replies(calls("look", "{}")))
	h.end(JobOf(h.jobs[0]), ToolFinished{Content: []messages.Block{picture("result")}})
	h.request(&messages.StartChild{Content: []messages.Block{picture("mailed")}})

	counts := map[string]int{}
	for _, event := range h.log {
		content, delta := messages.Cited(event.Data)
		for _, ref := range messages.ImagesOf(content) {
			counts[ref.Name] += delta
		}
	}
	assert.Equal(t, map[string]int{"claimed": 1, "waiting": 1, "removed": 0, "result": 1, "mailed": 1}, counts)
}

// The host holds each of these requests to the default limits of 100 images and 20 MiB.
func TestManyImagesKeepAStablePrefix(t *testing.T) {
	h := newRoot(t, "unknown")
	var last []messages.ModelMessage
	changes := 0
	turn := func(block messages.Block) {
		call := h.prompt(messages.Queue, block).Effects[0].(CallModel)
		assert.Equal(t, []messages.Block{block}, call.Request.Messages[len(call.Request.Messages)-1].Content)
		if last != nil && !reflect.DeepEqual(last, call.Request.Messages[:len(last)]) {
			changes++
		}
		last = call.Request.Messages
		modelDone.play(h)
	}
	for i := range 12 + 101 {
		image := picture(fmt.Sprint(i))
		if i < 12 {
			image.Attachment.Bytes = 3_000_000
		}
		turn(image)
	}
	turn(text("and now some text"))

	told := 0
	for _, event := range h.log {
		if _, omitted := event.Data.(*messages.ImagesOmitted); omitted {
			told++
		}
	}
	assert.Equal(t, 3, changes, "twice for bytes, and once for the count")
	assert.Equal(t, changes, told)
}

func TestUsageCannotRefillTheBudget(t *testing.T) {
	h := newRoot(t, "unknown")
	h.prompt(messages.Queue, text("hello"))
	h.end(JobOf(h.jobs[0]), ModelReplied{Content: blocks.Textf("hi"), Usage: messages.Usage{InputTokens: 10, OutputTokens: -1000}})
	assert.Equal(t, int64(10+4), h.Usage.Budgeted(), "the output is estimated instead")
}

func TestLongResultIsCutWithOneNote(t *testing.T) {
	content := []messages.Block{text("one"), text("twö"), picture("a"), text("three"), text("four")}
	assert.Equal(t, []messages.Block{text("one"), text("tw\n[cut: 11 more bytes are left out]"), picture("a")}, blocks.ShortenAll(content, 6))
	assert.Equal(t, content, blocks.ShortenAll(content, 16))
}

// A child exists a moment before its start reaches it, and a caller may get there first.
func TestAwaitedCallTakesOnlyItsOwnAnswer(t *testing.T) {
	tr := &tree{t: t, env: newEnv(standardOffer, Limits{}), watch: func(*host, Outcome) {}}
	root := tr.add(&messages.SessionCreated{SessionID: rootID, Model: "vision"}, nil)
	root.prompt(messages.Queue, text("go"))
	root.end(JobOf(root.jobs[0]), replies(calls("subagent", `{"description":"d","prompt":"count","run_in_background":false}`)))
	start := root.jobs[0].(Post)

	child := tr.add(start.Mail.Child, nil)
	// A child that a caller prompts sends a status before its notice.
	answer := func(with string) {
		for len(child.jobs) > 0 {
			if post, isMail := child.jobs[0].(Post); isMail {
				child.end(post.Job, tr.deliverOnce(post.Mail))
			} else {
				child.end(JobOf(child.jobs[0]), replies(text(with)))
			}
		}
	}
	child.prompt(messages.Queue, text("hello"))
	answer("hello to you")
	root.end(start.Job, tr.deliverOnce(start.Mail))
	answer("seven")

	assert.Contains(t, messages.TextOf(root.Transcript.Entries[1].Results[0].Content), "seven")
}

func TestCachedInputCountsTowardsTheBudgetAtATenth(t *testing.T) {
	h := newRoot(t, "vision")
	h.prompt(messages.Queue, text("hello"))
	h.end(JobOf(h.jobs[0]), ModelReplied{Content: []messages.Block{text("ok")}, Usage: messages.Usage{InputTokens: 10_000, CachedTokens: 10_000, OutputTokens: 5}})
	assert.Equal(t, int64(1000+5), h.Usage.Budgeted())
}
