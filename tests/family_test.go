package tests

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// finishedTree makes a root, a child and a leaf that have all done their work.
func finishedTree(t *testing.T, h *harness.Host, agents *cast, request messages.CreateRequest) (root, child, leaf *harness.Session) {
	t.Helper()
	root = h.NewSession(request)
	root.Queue("root")
	agents.delegate("root", "child")
	root.AwaitIdle()
	agents.delegate("child", "leaf")
	child = childrenOf(t, root)[0]
	child.AwaitIdle()
	leaf = childrenOf(t, child)[0]
	for _, agent := range []string{"leaf", "child", "root"} {
		agents.next(agent).Reply("done")
	}
	root.AwaitIdle()
	h.AwaitMetric("troupe_outbox_messages", 0)
	return root, child, leaf
}

func TestAParentHearsAResultThatAPersonsQuestionFollowed(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t)
	s := h.NewSession()
	s.Queue("root")
	agents.delegate("root", "child")
	call := agents.next("child")
	childrenOf(t, s)[0].Queue("how is it going?")
	call.Reply("forty-two")
	agents.next("child")
	h.Crash()
	agents.next("child").Reply("all done")
	require.Regexp(t, "(?s)forty-two.*all done", agents.next("root").LastText())
}

func TestFinishedChildrenStayColdAndStillInherit(t *testing.T) {
	t.Parallel()
	other := mock.New(t, mock.Options{})
	h, agents := serveCast(t, other.TOML("other", mock.OpenAI), "[sessions]", `passivate_after = "1ms"`)
	root, child, leaf := finishedTree(t, h, agents, messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "write"}}})
	h.AwaitMetric("troupe_sessions_live", 0)
	before := []uint64{child.View().Seq, leaf.View().Seq}

	root.Cancel(messages.CancelRequest{Descendants: true})
	succeed(t, root.Run("/model other"))
	succeed(t, root.Run("/plan"))
	for range 3 {
		harness.Await(root, func(settled *messages.MailSettled) bool { return settled.Skipped })
	}
	require.Equal(t, before, []uint64{child.View().Seq, leaf.View().Seq})
	h.Crash()

	leaf.Queue("more")
	call := other.Next()
	require.Contains(t, string(call.Body), "above you is in plan mode")
	call.Tool("write", "{}")
	call.Finish()
	require.Equal(t, messages.AskApproval, harness.Await[*messages.QuestionAsked](leaf).Kind)

	// Neither ancestor knows that the leaf works.
	succeed(t, root.Run("/plan off"))
	harness.Await(leaf, func(plan *messages.PlanChanged) bool { return !plan.Inherited })
	root.Cancel(messages.CancelRequest{Descendants: true})
	require.Equal(t, messages.EndAborted, harness.Await[*messages.TurnEnded](leaf).Reason)
}

func TestACallerWhoWaitsOnAChildHearsAGrandchildsQuestion(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t)
	child := startChild(t, h.NewSession(), "", harness.Text("child"))
	agents.next("child").Reply("ready")
	child.AwaitIdle()
	answer := make(chan messages.Answer)
	go func() { answer <- child.Ask(harness.Text("delegate")) }()
	call := agents.next("child")
	call.Tool("subagent", `{"description":"d","prompt":"leaf","run_in_background":false}`)
	call.Finish()
	call = agents.next("leaf")
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	require.Equal(t, "Which?", (<-answer).Questions[0].Question)
}

func TestAGoalWaitsForItsChildAndHearsOfItsDelete(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t)
	s := h.NewSession()
	s.Queue("root")
	agents.next("root").Reply("hello")
	s.AwaitIdle()
	succeed(t, s.Run("/goal count"))
	agents.delegate("root", "child")
	agents.next("child")
	s.AwaitIdle()
	h.Crash()
	require.Equal(t, &messages.Goal{Objective: "count", Phase: messages.GoalActive, Rounds: 1}, s.View().Goal)

	require.NoError(t, h.Delete(t.Context(), childrenOf(t, s)[0].ID))
	call := agents.next("root")
	require.Contains(t, call.LastText(), "was deleted")
	call.Reply("a pity")
	for range 3 {
		agents.next("root").Reply("thinking")
	}
	goal := s.AwaitIdle().Goal
	require.Equal(t, messages.GoalBlocked, goal.Phase)
	require.Equal(t, 4, goal.Rounds)
}

func TestOnlyWorkingChildrenCountTowardsTheLimit(t *testing.T) {
	t.Parallel()
	const limit = 3
	h, agents := serveCast(t, "[sessions]", "max_children = 3")
	s := h.NewSession()
	for range 3 {
		var (
			starts  sync.WaitGroup
			started atomic.Int32
		)
		for range 3 * limit {
			starts.Go(func() {
				_, err := h.StartSubagent(t.Context(), s.ID, messages.SubagentRequest{Content: []messages.Part{harness.Text("child")}})
				if err == nil {
					started.Add(1)
				} else if messages.CodeOf(err) != messages.SubagentLimit {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		require.EqualValues(t, limit, started.Load())
		for range limit {
			agents.next("child").Reply("done")
		}
		for _, child := range childrenOf(t, s) {
			child.AwaitIdle()
		}
	}
	require.Len(t, childrenOf(t, s), 3*limit)
}

func TestPollingAGoalDoesNotRefillTheBudget(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{}, "[sessions]", "token_budget = 1000")
	s := h.NewSession()
	succeed(t, s.Run("/goal count"))
	for range 2 {
		call := server.Next()
		succeed(t, s.Run("/goal"))
		call.Usage(messages.Usage{InputTokens: 500, OutputTokens: 100})
		call.Reply("counting")
	}
	require.Equal(t, messages.GoalBlocked, s.AwaitIdle().Goal.Phase)
	require.Equal(t, 2, server.Count())

	succeed(t, s.Run("/goal resume"))
	server.Next().Fail(http.StatusUnauthorized, "bad key")
}

func TestAModelThatRepeatsOneCallIsStopped(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{Handler: func(call *mock.Call) { call.Tool("list_agents", "{}") }})
	answer := h.NewSession().Ask(harness.Text("go"))
	require.Equal(t, messages.FailureRepetition, answer.Error.Kind)
	requests := server.Requests()
	require.Len(t, requests, 10)
	require.NotContains(t, string(requests[2].Body), "same result")
	require.Contains(t, string(requests[3].Body), "same result")
}
