package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// clientTool is a tool that blocks until the test answers it.
var clientTool = messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "work", Description: "Works.", ReadOnly: true}}}

func TestSteersJoinTheNextStepAndFollowUpsTheNextTurn(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession()
	require.Equal(t, messages.PlacedTranscript, s.Steer("first").Placement)
	call := model.Next()
	require.Equal(t, messages.PlacedQueued, s.Queue("later").Placement)
	require.Equal(t, messages.PlacedSteering, s.Steer("now").Placement)
	promoted, removed := s.Queue("typo"), s.Queue("never")

	_, err := h.Edit(t.Context(), s.ID, promoted.MessageID, messages.EditRequest{Text: new("also now"), Mode: messages.Steer})
	require.NoError(t, err)
	require.NoError(t, h.Remove(t.Context(), s.ID, removed.MessageID))
	call.Reply("one")

	call = model.Next()
	require.Equal(t, []string{"first", "now", "also now"}, call.UserTexts())
	harness.Refused(t, h.Remove(t.Context(), s.ID, promoted.MessageID), http.StatusConflict, messages.RequestConflict)
	call.Reply("two")
	call = model.Next()
	require.Equal(t, "later", call.LastText())
	call.Reply("three")

	view := s.AwaitIdle()
	require.Empty(t, view.Inbox)
	require.Equal(t, "first", view.Title)
	require.Len(t, harness.Logged[*messages.TurnEnded](s), 2)
}

func TestCancelStrandsNoQueuedPrompt(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession(clientTool)
	s.Queue("A")
	call := model.Next()
	call.Tool("work", "{}")
	call.Finish()
	harness.Await[*messages.QuestionAsked](s)
	s.Queue("B")
	c := s.Queue("C")

	require.Empty(t, s.Cancel(messages.CancelRequest{}).Removed)
	call = model.Next()
	require.Equal(t, "B", call.LastText())
	require.True(t, call.Results()[0].IsError)
	require.Equal(t, c.MessageID, s.View().Inbox[0].MessageID)

	removed := s.Cancel(messages.CancelRequest{ClearInbox: true}).Removed
	require.Len(t, removed, 1)
	require.Equal(t, "C", messages.TextOf(removed[0].Content))
	call.WaitClosed()
	require.Equal(t, messages.Idle, s.View().Status)
}

// Each message is sent as the previous reply ends, at a random offset either side.
func TestAMessageThatRacesTheEndOfATurnIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	rounds := 1000
	if testenv.Race || harness.Clustered() {
		rounds = 100
	}
	h, model := serve(t, mock.Options{Forget: true})
	random := rand.New(rand.NewPCG(2, 2))
	placements := map[messages.Placement]int{}
	for range rounds / 50 {
		s := h.NewSession()
		want := []string{"start"}
		s.Queue("start")
		for i := range 50 {
			call := model.Next()
			require.Equal(t, want, call.UserTexts())
			want = append(want, fmt.Sprint("message ", i))
			go call.Reply("ok")
			for range random.IntN(1 << random.IntN(16)) {
				runtime.Gosched()
			}
			mode := []messages.Mode{messages.Queue, messages.Steer}[random.IntN(2)]
			placements[s.Send(mode, harness.Text(want[i+1])).Placement]++
		}
		model.Next().Reply("ok")
		require.Empty(t, s.AwaitIdle().Inbox)
	}
	t.Log("placements:", placements)
}

func TestASteerFollowsAllResultsOfItsStep(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession(clientTool)
	s.Queue("go")
	call := model.Next()
	ids := []string{call.Tool("work", "{}"), call.Tool("work", "{}"), call.Tool("work", "{}")}
	call.Finish()
	harness.Await[*messages.QuestionAsked](s)
	questions := s.View().Questions
	answer := func(i int) {
		s.Answer(questions[i].QuestionID, messages.AnswerRequest{Content: []messages.Part{harness.Text(fmt.Sprint("result ", i))}})
	}
	answer(1)
	s.Steer("by the way")
	answer(2)
	answer(0)

	fresh := model.Next().Fresh()
	require.Len(t, fresh, 4)
	for i, id := range ids {
		require.Equal(t, id, fresh[i].CallID)
		require.Equal(t, fmt.Sprint("result ", i), fresh[i].Text())
	}
	require.Equal(t, "by the way", fresh[3].Text())
}

func TestAcknowledgedMessagesRunInOrderAfterAKill(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession()
	texts := []string{"one", "two", "three"}
	for _, text := range texts {
		s.Queue(text)
	}
	model.Next().Text("half an answ")
	h.Crash()

	for i := range texts {
		call := model.Next()
		require.Equal(t, texts[:i+1], call.UserTexts())
		require.NotContains(t, string(call.Body), "half an answ")
		call.Reply("ok")
	}
	require.Empty(t, s.AwaitIdle().Inbox)
}

func TestAMessageSentDuringADrainIsStoredOrRefused(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession()
	want := []string{"running"}
	s.Queue("running")
	call := model.Next()

	h.Signal(syscall.SIGTERM)
	for deadline := time.Now().Add(harness.Patience); ; {
		text := fmt.Sprint("during ", len(want))
		_, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{Mode: messages.Steer, Content: []messages.Part{harness.Text(text)}})
		if _, unanswered := errors.AsType[*url.Error](err); unanswered && harness.Clustered() && time.Now().Before(deadline) {
			// A node with no work has already exited. The session's own stays until its call ends.
			continue
		}
		if err != nil {
			require.Positive(t, harness.Refused(t, err, http.StatusServiceUnavailable, messages.HostUnavailable).RetryAfter)
			break
		}
		want = append(want, text)
	}
	call.Reply("finished in time")
	h.AwaitExit()

	h.Start()
	s.Steer("after")
	for call = model.Next(); call.LastText() != "after"; call = model.Next() {
		call.Reply("ok")
	}
	require.Equal(t, append(want, "after"), call.UserTexts())
	require.Contains(t, string(call.Body), "finished in time")
}

func TestAFullInboxRefusesAloud(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession()
	s.Queue("running")
	model.Next()
	for range 256 {
		s.Queue("waiting")
	}
	_, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Text("one too many")}})
	require.Positive(t, harness.Refused(t, err, http.StatusTooManyRequests, messages.InboxFull).RetryAfter)
	require.Equal(t, 256.0, h.Metric("troupe_inbox_messages"))
}

func TestAFailedAttemptIsRetriedAndLeavesNoContentInTheLog(t *testing.T) {
	t.Parallel()
	const key, secret = "sk-the-providers-key", "my diagnosis"
	server := mock.New(t, mock.Options{Key: key})
	h := harness.New(t, server.TOML("main", mock.OpenAI), `api_key_env = "MAIN_KEY"`, "[log]", `level = "debug"`)
	h.Env = append(h.Env, "MAIN_KEY="+key)
	h.Start()
	s := h.NewSession()
	s.Queue(secret)

	call := server.Next()
	call.Text("dropped: ", secret)
	call.Break()
	require.Equal(t, 1, harness.Await[*messages.StepRetried](s).Attempt)
	server.Next().Reply("kept: ", secret)
	require.Equal(t, "kept: "+secret, messages.TextOf(harness.Await[*messages.AssistantMessage](s).Content))

	s.Queue("again")
	for range 2 {
		// The second request has the new message alone.
		server.Next().Fail(http.StatusBadRequest, "we don't like "+secret)
	}
	failure := harness.Await(s, func(end *messages.TurnEnded) bool { return end.Reason == messages.EndError }).Error
	require.Contains(t, failure.Message, "we don't like")

	h.Stop()
	for _, private := range []string{secret, key, harness.Token} {
		require.False(t, strings.Contains(h.Log(), private), "the log has %q", private)
	}
}
