package client_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/pprof"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/client"
	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
	"troupe/server"
	"troupe/troupetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func text(words string) []messages.Part {
	return []messages.Part{{Type: messages.BlockText, Text: words}}
}

// TestEveryRouteHasAMethod fails for a route in the OpenAPI description that none of
// the methods below has called, by the server's own count.
func TestEveryRouteHasAMethod(t *testing.T) {
	asker := troupetest.Replies(troupetest.Call("choose", "{}"), messages.Text("Thanks."))
	mute := troupetest.Replies().Model()
	mute.Name = "mute"
	host := troupetest.Open(t, troupe.Options{Models: []registry.Model{provider.Echo(), asker.Model(), mute}})
	token := rand.Text()
	site := httptest.NewServer(must(server.New(host, server.Config{Token: token, NoPage: true, Profiles: http.HandlerFunc(pprof.Index)})))
	defer site.Close()
	api := client.New(site.URL+"/", token)

	useSessions(t, api)
	useInbox(t, api)
	useAgents(t, api)
	useUsers(t, api)
	useOperatorRoutes(t, api)

	var described struct {
		Paths map[string]map[string]struct {
			ID string `json:"operationId"`
		} `json:"paths"`
	}
	require.NoError(t, messages.Unmarshal(must(api.OpenAPI(t.Context())), &described))
	require.NotEmpty(t, described.Paths)
	// The server counts a request after it has answered, and a stream once it has ended.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		counted := string(must(api.Metrics(t.Context())))
		for path, operations := range described.Paths {
			for method, operation := range operations {
				if strings.HasPrefix(operation.ID, "chat-") {
					// These speak useChat's protocol, whose client is the AI SDK.
					continue
				}
				assert.True(c, strings.Contains(counted, `operation="`+operation.ID+`",status="2`), "%s %s", method, path)
			}
		}
	}, 30*time.Second, 10*time.Millisecond)
}

func useUsers(t *testing.T, api *client.Client) {
	token := must(api.NewUserToken(t.Context(), messages.TokenRequest{User: "ann", Agents: []string{}}))
	ann := &client.Client{URL: api.URL, Token: token.Token, HTTP: api.HTTP}
	must(ann.List(t.Context(), messages.ListRequest{}))
	require.NoError(t, api.DeleteUser(t.Context(), "ann"))
	_, err := ann.List(t.Context(), messages.ListRequest{})
	assert.Equal(t, messages.RequestUnauthorized, messages.CodeOf(err))
}

func useSessions(t *testing.T, api *client.Client) {
	ctx := t.Context()
	feed := must(api.Watch(ctx))
	defer feed.Close()
	id := must(api.Create(ctx, messages.CreateRequest{})).ID
	for change, err := range feed.All() {
		require.NoError(t, err)
		assert.Equal(t, id, change.Data.ID)
		break
	}
	must(api.Update(ctx, id, messages.UpdateRequest{Title: new("Trip")}))
	assert.Equal(t, "Trip", must(api.Get(ctx, id)).Title)
	assert.Len(t, must(api.List(ctx, messages.ListRequest{Limit: 1})).Sessions, 1)

	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	upload := messages.Part{Type: messages.BlockImage, Data: base64.StdEncoding.EncodeToString(picture.Bytes())}
	must(api.PromptAndWait(ctx, id, messages.PromptRequest{Content: []messages.Part{upload}}))
	stream := must(api.Subscribe(ctx, id, 0))
	defer stream.Close()
	for event, err := range stream.All() {
		require.NoError(t, err)
		if message, ok := event.Data.(*messages.UserMessage); ok {
			assert.Equal(t, picture.Bytes(), must(api.Attachment(ctx, id, message.Content[0].Attachment.AttachmentID)))
			break
		}
	}
	events, more, err := api.Events(ctx, id, messages.EventsRequest{Limit: 2})
	require.NoError(t, err)
	assert.True(t, len(events) == 2 && more)

	child := must(api.StartSubagent(ctx, id, messages.SubagentRequest{Content: text("look")})).ID
	assert.Equal(t, child, must(api.Subagents(ctx, id))[0].ID)
	must(api.PromptSubagent(ctx, id, child, messages.PromptRequest{Content: text("again")}))
	assert.Contains(t, must(api.PromptSubagentAndWait(ctx, id, child, messages.PromptRequest{Content: text("closer")})).Text, "closer")

	assert.Equal(t, messages.EndCompleted, must(api.PromptAndWaitForRun(ctx, id, messages.PromptRequest{Content: text("sum up")})).Reason)

	first := must(api.Timeline(ctx, id, 1)).Lanes[0].Spans[0]
	events, _, err = api.SpanEvents(ctx, id, first.ID)
	require.NoError(t, err)
	assert.Equal(t, "assistant/message", events[len(events)-1].Type)

	timer := must(api.SetTimer(ctx, id, messages.TimerRequest{Cron: "@yearly", Content: text("later")}))
	require.NoError(t, api.RemoveTimer(ctx, id, timer.TimerID))

	fork := must(api.Fork(ctx, id, messages.ForkRequest{})).ID
	must(api.Rewind(ctx, fork, messages.RewindRequest{MessageID: must(api.Messages(ctx, fork, messages.ConversationRequest{})).Messages[0].ID}))
	archive := must(api.Export(ctx, fork, ""))
	defer archive.Close()
	assert.Contains(t, string(must(io.ReadAll(archive))), fork+"/events.jsonl")
	require.NoError(t, api.Delete(ctx, fork))
	_, err = api.Get(ctx, fork)
	assert.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
}

func useAgents(t *testing.T, api *client.Client) {
	ctx := t.Context()
	agent := must(api.PutAgent(ctx, messages.Agent{Name: "support"}))
	assert.Equal(t, agent, must(api.Agent(ctx, "support@1")))
	assert.Equal(t, []messages.Agent{agent}, must(api.Agents(ctx)))
	id := must(api.Create(ctx, messages.CreateRequest{Agent: "support"})).ID
	require.NoError(t, api.DeleteAgent(ctx, "support"))
	must(api.Ask(ctx, id, "Hello."))
	assert.True(t, must(api.Messages(ctx, id, messages.ConversationRequest{Limit: 1})).More)
}

func useInbox(t *testing.T, api *client.Client) {
	ctx := t.Context()
	models, defaultModel, err := api.Models(ctx)
	require.NoError(t, err)
	assert.Equal(t, "echo", defaultModel)
	assert.Positive(t, must(api.Limits(ctx)).MaxTextBytes)
	assert.NotEmpty(t, must(api.Commands(ctx)))
	assert.NotEmpty(t, must(api.Tools(ctx)).Tools)

	id := must(api.Create(ctx, messages.CreateRequest{Model: models[1].Name, Tools: []messages.ToolSpec{{Name: "choose"}}})).ID
	question := must(api.Ask(ctx, id, "Choose.")).Questions[0]
	waiting := must(api.Prompt(ctx, id, messages.PromptRequest{Content: text("waits")})).MessageID
	assert.Equal(t, "edited", messages.TextOf(must(api.Edit(ctx, id, waiting, messages.EditRequest{Text: new("edited")})).Content))
	require.NoError(t, api.Remove(ctx, id, waiting))
	assert.NotZero(t, must(api.Claim(ctx, id, question.QuestionID, messages.ClaimRequest{})).ClaimedUntil)
	must(api.Answer(ctx, id, question.QuestionID, messages.AnswerRequest{Text: "This."}))
	must(api.Cancel(ctx, id, messages.CancelRequest{}))
	failing := must(api.Create(ctx, messages.CreateRequest{Model: "mute"})).ID
	assert.NotNil(t, must(api.Ask(ctx, failing, "Speak.")).Error)
	assert.Equal(t, messages.Running, must(api.Retry(ctx, failing, messages.RetryRequest{})).Status)
	assert.Contains(t, must(api.Command(ctx, id, messages.CommandRequest{Line: "/model echo"})).Text, "echo")
}

func useOperatorRoutes(t *testing.T, api *client.Client) {
	ctx := t.Context()
	assert.Contains(t, string(must(api.Profile(ctx, "goroutine", url.Values{"debug": {"1"}}))), "goroutine profile")
	assert.Positive(t, must(api.Verify(ctx)).Sessions)
	assert.Equal(t, "echo", *must(api.Usage(ctx, messages.UsageRequest{GroupBy: []messages.UsageKey{messages.ByModel}})).Rows[0].Model)
	backup := must(api.Backup(ctx))
	defer backup.Close()
	require.NoError(t, troupe.CheckBackup(ctx, backup, nil))

	browser := client.New(api.URL, "")
	browser.HTTP.Jar = must(cookiejar.New(nil))
	require.NoError(t, browser.Health(ctx))
	require.NoError(t, browser.Ready(ctx))
	require.NoError(t, browser.Login(ctx, client.LoginRequest{Token: api.Token}))
	must(browser.Create(ctx, messages.CreateRequest{}))
	require.NoError(t, browser.Logout(ctx))
	_, err := browser.Limits(ctx)
	assert.Equal(t, messages.RequestUnauthorized, messages.CodeOf(err))
}

func TestARedirectIsNotFollowed(t *testing.T) {
	site := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	defer site.Close()
	var problem *client.Problem
	require.ErrorAs(t, client.New(site.URL, "token").Health(t.Context()), &problem)
	assert.Equal(t, http.StatusTemporaryRedirect, problem.Status)
}

func TestAClientNeedsOnlyAURLAndAToken(t *testing.T) {
	served := troupetest.Serve(t, troupetest.Open(t, troupe.Options{}))
	_, err := (&client.Client{URL: served.URL, Token: served.Token}).Limits(t.Context())
	require.NoError(t, err)
}

func TestNewTakesAWrappedDefaultTransport(t *testing.T) {
	standard := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = standard })
	http.DefaultTransport = struct{ http.RoundTripper }{standard}
	require.NoError(t, troupetest.Serve(t, troupetest.Open(t, troupe.Options{})).Health(t.Context()))
}
