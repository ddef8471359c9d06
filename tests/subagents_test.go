package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// cast sorts a mock's calls by the first message of their session, so that a
// test can take each agent's next call whatever the order in which they come.
type cast struct {
	server *mock.Server
	early  []*mock.Call
}

func serveCast(t *testing.T, config ...string) (*harness.Host, *cast) {
	h, server := serve(t, mock.Options{}, config...)
	return h, &cast{server: server}
}

func (c *cast) next(agent string) *mock.Call {
	for i := 0; ; i++ {
		if i == len(c.early) {
			c.early = append(c.early, c.server.Next())
		}
		call := c.early[i]
		select {
		case <-call.Closed():
			continue
		default:
		}
		if call.UserTexts()[0] == agent {
			c.early = append(c.early[:i], c.early[i+1:]...)
			return call
		}
	}
}

// delegate has an agent start background children and end its turn.
func (c *cast) delegate(agent string, children ...string) {
	call := c.next(agent)
	for _, child := range children {
		call.Tool("subagent", fmt.Sprintf(`{"description":"%s","prompt":"%[1]s"}`, child))
	}
	call.Finish()
	c.next(agent).Reply("started")
}

func childrenOf(t *testing.T, s *harness.Session) []*harness.Session {
	t.Helper()
	views, err := s.Host.Subagents(t.Context(), s.ID)
	require.NoError(t, err)
	var children []*harness.Session
	for _, view := range views {
		children = append(children, s.Host.Session(view.ID))
	}
	return children
}

func startChild(t *testing.T, s *harness.Session, model string, content ...messages.Part) *harness.Session {
	t.Helper()
	view, err := s.Host.StartSubagent(t.Context(), s.ID, messages.SubagentRequest{Model: model, Content: content})
	require.NoError(t, err)
	require.Equal(t, s.ID, view.ParentID)
	return s.Host.Session(view.ID)
}

func TestAChildsImagesAreCheckedInItsOwnMailbox(t *testing.T) {
	t.Parallel()
	blind := mock.New(t, mock.Options{Handler: parrot.Handler, TextOnly: true})
	h, sighted := serve(t, parrot, blind.TOML("blind", mock.OpenAI), "images = false")
	parent := h.NewSession(messages.CreateRequest{Model: "blind"})
	textOnly := startChild(t, parent, "blind", harness.Text("text only"))
	capable := startChild(t, parent, "main", harness.Text("capable"))
	follower := startChild(t, parent, "", harness.Text("follower"))
	photo := imagetest.SmallPNG(1)
	prompt := func(child *harness.Session, content ...messages.Part) error {
		_, err := h.PromptSubagent(t.Context(), parent.ID, child.ID, messages.PromptRequest{Content: content})
		return err
	}
	refused := func(err error, reason messages.Reason) {
		t.Helper()
		require.Equal(t, reason, harness.Refused(t, err, http.StatusUnprocessableEntity, messages.SubagentAttachmentInvalid).Reason)
	}

	textOnly.AwaitIdle()
	refused(prompt(textOnly, harness.Text("live"), harness.Image(photo)), messages.ModelDoesNotSupportImages)
	h.Crash()
	refused(prompt(textOnly, harness.Text("cold"), harness.Image(photo)), messages.ModelDoesNotSupportImages)
	require.Len(t, harness.Logged[*messages.InboxAdded](textOnly), 1)
	_, err := h.StartSubagent(t.Context(), parent.ID, messages.SubagentRequest{Model: "blind", Content: []messages.Part{harness.Image(photo)}})
	refused(err, messages.ModelDoesNotSupportImages)

	padded := harness.Image(photo)
	padded.Data += "\n"
	refused(prompt(capable, padded), messages.InvalidImageBase64)
	refused(prompt(capable, harness.Image(photo), harness.Image(photo[:60])), messages.InvalidImage)
	_, err = h.Bytes(t.Context(), http.MethodPost, client.Path(parent.ID, "subagents", capable.ID, "prompt"), map[string]any{
		"content": []messages.Block{messages.Image(messages.Ref{AttachmentID: imageID(photo)})},
	})
	require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
	_, err = h.PromptSubagent(t.Context(), h.NewSession().ID, capable.ID, messages.PromptRequest{Content: []messages.Part{harness.Text("hi")}})
	harness.Refused(t, err, http.StatusNotFound, messages.SubagentNotFound)
	require.Zero(t, h.Metric(objects))

	require.NoError(t, prompt(capable, harness.Image(photo)))
	capable.AwaitIdle()
	require.Equal(t, [][]byte{photo}, imageData(sighted.Requests()[sighted.Count()-1].Images()))
	require.NoError(t, prompt(follower, harness.Image(photo)))
	follower.AwaitIdle()
	replies := harness.Logged[*messages.AssistantMessage](follower)
	require.Contains(t, messages.TextOf(replies[len(replies)-1].Content), "takes no images")
	require.Empty(t, blind.Refused())
}

func TestAnAgentPassesOnOnlyImagesThatItsLogCites(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t)
	mine, theirs := imagetest.SmallPNG(1), imagetest.SmallPNG(2)
	h.NewSession().Send(messages.Queue, harness.Text("stranger"), harness.Image(theirs))
	s := h.NewSession()
	s.Send(messages.Queue, harness.Text("root"), harness.Image(mine))
	call := agents.next("root")
	call.Tool("subagent", fmt.Sprintf(`{"description":"d","prompt":"thief","attachment_ids":[%q]}`, imageID(theirs)))
	call.Tool("subagent", fmt.Sprintf(`{"description":"d","prompt":"child","attachment_ids":[%q]}`, imageID(mine)))
	call.Finish()

	require.Equal(t, [][]byte{mine}, imageData(agents.next("child").Images()))
	require.Contains(t, agents.next("root").Results()[0].Text(), "ATTACHMENT_NOT_REFERENCED")
	children := childrenOf(t, s)
	require.Len(t, children, 1)
	data, err := h.Attachment(t.Context(), children[0].ID, imageID(mine))
	require.NoError(t, err)
	require.Equal(t, mine, data)
}

func TestAResultWakesEachIdleLevelAbove(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*harness.Host){"live": func(*harness.Host) {}, "killed": (*harness.Host).Crash} {
		t.Run(name, func(t *testing.T) {
			h, agents := serveCast(t)
			levels := []string{"root", "child", "grandchild", "leaf"}
			s := h.NewSession()
			s.Queue("root")
			for i, above := 0, s; i < 3; i++ {
				agents.delegate(levels[i], levels[i+1])
				above.AwaitIdle()
				above = childrenOf(t, above)[0]
			}
			between(h)

			call := agents.next("leaf")
			require.NotContains(t, call.ToolNames(), "subagent")
			for i := 3; i > 0; i-- {
				call.Reply("answer of ", levels[i])
				call = agents.next(levels[i-1])
				require.Contains(t, call.LastText(), "answer of "+levels[i])
			}
			call.Reply("all done")
			view := s.AwaitIdle()
			require.Len(t, harness.Logged[*messages.UserMessage](s), 2, "a child with a running child sends no notice")
			require.Greater(t, view.TreeUsage.OutputTokens, view.Usage.OutputTokens)
		})
	}
}

func TestAChildIsContinuedWhileItsParentIsCold(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t, "[sessions]", `passivate_after = "1ms"`)
	s := h.NewSession()
	s.Queue("root")
	agents.delegate("root", "child")
	agents.next("child").Reply("first answer")
	agents.next("root").Reply("noted")
	s.AwaitIdle()
	child := childrenOf(t, s)[0]
	h.AwaitMetric("troupe_sessions_live", 0)
	h.Crash()

	_, err := h.PromptSubagent(t.Context(), s.ID, child.ID, messages.PromptRequest{Content: []messages.Part{harness.Text("more")}})
	require.NoError(t, err)
	call := agents.next("child")
	require.Equal(t, "first answer", call.Messages[1].Text())
	// The parent wakes only to note that its child works.
	harness.Await(s, func(mail *messages.MailReceived) bool { return mail.Kind == messages.MailStatus && mail.Working })
	h.AwaitMetric("troupe_sessions_live", 1)
	call.Reply("second answer")
	require.Contains(t, agents.next("root").LastText(), "second answer")
}

func TestAWaitingParentSurvivesAKill(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t)
	s := h.NewSession()
	s.Queue("root")
	call := agents.next("root")
	call.Tool("subagent", `{"description":"d","prompt":"child","run_in_background":false}`)
	call.Tool("subagent", `{"description":"d","prompt":"doomed","run_in_background":false}`)
	call.Finish()
	agents.next("child")
	agents.next("doomed")
	h.Crash()

	call = agents.next("child")
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	var child, doomed *harness.Session
	for _, c := range childrenOf(t, s) {
		if messages.TextOf(harness.Logged[*messages.UserMessage](c)[0].Content) == "child" {
			child = c
		} else {
			doomed = c
		}
	}
	harness.Await[*messages.QuestionAsked](child)
	s.Answer(s.View().Questions[0].QuestionID, messages.AnswerRequest{Text: "that one"})
	agents.next("child").Reply("forty-two")
	require.NoError(t, h.Delete(t.Context(), doomed.ID))

	results := agents.next("root").Results()
	require.Contains(t, results[0].Text(), "forty-two")
	require.False(t, results[0].IsError)
	require.Contains(t, results[1].Text(), "deleted")
	require.True(t, results[1].IsError)
	require.Len(t, harness.Logged[*messages.UserMessage](s), 1, "the answer takes the place of the notice")
}

// Each level waits on more children than there are tool slots, model calls or live sessions.
func TestWaitingParentsStarveNoChild(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		path := call.UserTexts()[0]
		if len(path) == 3 || call.Last().Role == messages.RoleTool {
			call.Text("done")
			return
		}
		for range 12 {
			call.Tool("subagent", fmt.Sprintf(`{"description":"d","prompt":"%sx","run_in_background":false}`, path))
		}
	}}, "[limits]", "max_model_calls = 1", "max_live = 8")
	s := h.NewSession()
	require.Equal(t, "done", s.Ask(harness.Text("x")).Text)
	for _, result := range harness.Logged[*messages.ToolResult](s) {
		require.False(t, result.IsError, messages.TextOf(result.Content))
	}
}

func TestPromotingAMessageLeavesChildrenRunning(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t)
	names := []string{"a", "b", "c", "d"}
	s := h.NewSession()
	s.Queue("root")
	agents.delegate("root", names...)
	s.AwaitIdle()
	s.Queue("busy")
	call := agents.next("root")
	_, err := h.Edit(t.Context(), s.ID, s.Queue("send now").MessageID, messages.EditRequest{Mode: messages.Steer})
	require.NoError(t, err)

	for _, name := range names {
		agents.next(name).Reply("result of ", name)
		harness.Await(s, func(added *messages.InboxAdded) bool { return added.Source == messages.FromNotice })
	}
	call.Reply("ok")
	texts := agents.next("root").Last().Texts()
	require.Len(t, texts, 5, "notices that arrive together share a model call")
	require.Equal(t, "send now", texts[0])
	for i, name := range names {
		require.Contains(t, texts[i+1], "result of "+name)
	}
}

func TestATreeIsStoppedAndDeletedWhole(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t)
	s := h.NewSession()
	s.Queue("root")
	agents.delegate("root", "child")
	agents.delegate("child", "leaf")
	leafCall := agents.next("leaf")
	child := childrenOf(t, s)[0]
	leaf := childrenOf(t, child)[0]

	s.Cancel(messages.CancelRequest{Descendants: true})
	leafCall.WaitClosed()
	require.Equal(t, messages.EndAborted, harness.Await[*messages.TurnEnded](leaf).Reason)
	h.AwaitMetric("troupe_outbox_messages", 0)
	require.Len(t, harness.Logged[*messages.TurnStarted](s), 1)
	require.Len(t, harness.Logged[*messages.TurnStarted](child), 1)

	leaf.Queue("go on")
	leafCall = agents.next("leaf")
	require.NoError(t, h.Delete(t.Context(), s.ID))
	leafCall.WaitClosed()
	for _, gone := range []*harness.Session{s, child, leaf} {
		_, err := h.Get(t.Context(), gone.ID)
		harness.Refused(t, err, http.StatusNotFound, messages.SessionNotFound)
	}
}

func TestTheBudgetStopsAParentAndChildThatAnswerEachOther(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		call.Usage(messages.Usage{InputTokens: 1000, CachedTokens: 100, OutputTokens: 100})
		switch words := strings.Fields(call.LastText()); {
		case call.LastText() == "root":
			call.Tool("subagent", `{"description":"d","prompt":"child"}`)
		case words[0] == "Subagent":
			call.Tool("send_message", fmt.Sprintf(`{"subagent_id":%q,"message":"again"}`, words[1]))
		default:
			call.Text("your turn")
		}
	}}, "[sessions]", "token_budget = 20_000")
	s := h.NewSession()
	s.Queue("root")
	for range 2 {
		before := model.Count()
		harness.Await(s, func(end *messages.TurnEnded) bool { return end.Reason == messages.EndBudget })
		childrenOf(t, s)[0].AwaitIdle()
		h.AwaitMetric("troupe_outbox_messages", 0)
		s.AwaitIdle()
		require.LessOrEqual(t, model.Count()-before, 23)
		s.Queue("root")
	}
	require.Greater(t, model.Count(), 30, "a caller's message refills the budget")
}
