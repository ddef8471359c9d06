package tests

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// Every operation in the OpenAPI file must be in one of these three lists.
var (
	publicRoutes = []string{"health", "ready", "login", "logout"}

	closedToUsers = []string{
		"timeline", "span-events",
		"describe", "metrics", "profile", "backup", "verify", "create-token", "delete-user", "get-usage",
		"list-models", "list-tools", "list-commands", "put-agent", "list-agents", "get-agent", "delete-agent",
		"fork-session", "export-session", "events", "watch", "run-command", "claim-question", "set-timer", "remove-timer",
		"start-subagent", "list-subagents", "prompt-subagent",
		"page-account", "page-markdown", "page-watch", "page-events",
	}

	// openToUsers is in the order in which the owner calls them, on a session that starts out
	// with a question open and a message waiting. The answer must have the text in shows.
	openToUsers = []userCall{
		{"get-limits", "", "", 200, "maxTextBytes"},
		{"create-session", "", `{"agent":"support","title":"Mine"}`, 201, `"user":"ann"`},
		{"list-sessions", "", "", 200, `"retry":{"error":{"kind":"`},
		{"list-sessions", "?lastRun=error", "", 200, `"error":{"kind":"`},
		{"get-session", "", "", 200, "Which size?"},
		{"list-messages", "", "", 200, "sunny"},
		{"list-messages", "?limit=1", "", 200, `"more":true`},
		{"get-attachment", "", "", 200, string(visibleImage)},
		{"chat-history", "", "", 200, "sunny"},
		{"chat-resume", "", "", 200, "Which size?"},
		{"update-session", "", `{"title":"Renamed"}`, 200, "Renamed"},
		{"edit-message", "", `{"text":"edited","mode":"steer"}`, 200, "edited"},
		{"remove-message", "", "", 204, ""},
		{"prompt", "", promptBody("waits too"), 202, "queued"},
		{"answer-question", "", `{"text":"Large"}`, 200, "Large"},
		{"prompt", "?wait=run", promptBody("work"), 200, `"reason":"completed"`},
		{"chat-send", "", chatBody("{id}", "work"), 200, "sunny"},
		{"rewind", "", `{"messageId":"{firstMessage}"}`, 200, "seq"},
		{"chat-send", "", chatBody("{id}", "please fail"), 200, `"type":"error"`},
		{"prompt", "?wait=true", promptBody("please fail"), 200, `"reason":"error"`},
		{"retry", "", "", 202, `"status":"running"`},
		{"cancel", "", `{"clearInbox":true,"descendants":true}`, 200, "removed"},
		{"list-messages", "", "", 200, "please fail"},
		{"chat-steer", "", `{"id":"steer","parts":[{"type":"text","text":"more"}]}`, 202, "messageId"},
		{"chat-stop", "", "", 204, ""},
		{"delete-session", "", "", 204, ""},
	}
)

type userCall struct {
	operation, query, body string
	status                 int
	shows                  string
}

// describedRoutes returns each operation's method and path, by its id.
func describedRoutes(t *testing.T, h *harness.Host) map[string]string {
	text, err := h.OpenAPI(t.Context())
	require.NoError(t, err)
	var described struct {
		Paths map[string]map[string]struct {
			ID       string                `json:"operationId"`
			Security []map[string][]string `json:"security"`
		} `json:"paths"`
	}
	require.NoError(t, messages.Unmarshal(text, &described))
	routes := map[string]string{}
	for path, operations := range described.Paths {
		for method, operation := range operations {
			id := operation.ID
			open := slices.ContainsFunc(openToUsers, func(call userCall) bool { return call.operation == id })
			require.True(t, open != (slices.Contains(closedToUsers, id) || slices.Contains(publicRoutes, id)),
				"decide whether end users may call %s: add it to either closedToUsers or openToUsers in this file, and if it is open to access.Routes", id)
			require.Equal(t, open, slices.ContainsFunc(operation.Security, func(need map[string][]string) bool { return need["userToken"] != nil }), id)
			routes[id] = strings.ToUpper(method) + " " + path
		}
	}
	return routes
}

// voidTokens returns tokens for ann that must not work, by what is wrong with each.
func voidTokens(s *shop) map[string]string {
	t := s.t
	void := map[string]string{"of a deleted user": s.token("acme", "ann", 0), "of a rotated tenant": s.token("rotated", "ann", 0)}
	require.NoError(t, s.DeleteUser(t.Context(), "ann"))
	void["expired"] = s.token("acme", "ann", 1)

	config, err := os.ReadFile(s.ConfigFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(regexp.MustCompile(`"(.*rotated)"`).FindStringSubmatch(string(config))[1], []byte("a-new-token"), 0o600))
	s.Signal(syscall.SIGHUP)
	for _, node := range s.Nodes() {
		node.AwaitLog("reloaded tokens")
	}

	ann, bob := s.token("acme", "ann", 0), s.token("acme", "bob", 0)
	claims := jwt.MapClaims{}
	_, _, err = jwt.NewParser().ParseUnverified(ann, claims)
	require.NoError(t, err)
	sign := func(method jwt.SigningMethod, key any) string {
		token, err := jwt.NewWithClaims(method, claims).SignedString(key)
		require.NoError(t, err)
		return token
	}
	void["unsigned"] = sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType)
	void["signed with another key"] = sign(jwt.SigningMethodHS256, []byte("token-of-rival"))
	void["with another token's signature"] = ann[:strings.LastIndex(ann, ".")] + bob[strings.LastIndex(bob, "."):]
	return void
}

func TestEveryRouteAsAnEndUser(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the binary")
	}
	t.Parallel()
	s := openShop(t)
	routes, void := describedRoutes(t, s.Host), voidTokens(s)

	main := s.sessionOf("work", "ask")
	s.fireTimer(main)
	waits, question := main.Queue("waits"), main.View().Questions[0]
	stalled := s.NewSession(messages.CreateRequest{User: "ann", Agent: "support", Model: "down"})
	stalled.Queue("hello")
	harness.Await(stalled, func(retried *messages.StepRetried) bool { return len(retried.WaitsFor) > 0 })
	others := []*harness.Session{stalled, s.sessionOf("please fail"), s.sessionOf("call outside__wire hidden-approval"), s.sessionOf("call backend hidden-backend")}
	children, err := s.Subagents(t.Context(), main.ID)
	require.NoError(t, err)
	requireMarkers(s, append(others, main))

	firstMessage := harness.Logged[*messages.UserMessage](main)[0].MessageID
	// fill returns the line and the body of a call on the session id.
	fill := func(call userCall, id string) (line, body string) {
		require.Contains(t, routes, call.operation)
		ids := strings.NewReplacer("{id}", id, "{chatId}", id, "{child}", children[0].ID, "{name}", "support", "{user}", "ann", "{profile}", "heap",
			"{messageId}", waits.MessageID, "{firstMessage}", firstMessage, "{questionId}", question.QuestionID, "{attachmentId}", imageID(visibleImage))
		return regexp.MustCompile(`\{\w+\}`).ReplaceAllString(ids.Replace(routes[call.operation]), "x") + call.query, ids.Replace(call.body)
	}
	ann, strangers := s.token("acme", "ann", 0), []string{s.token("acme", "bob", 0), s.token("rival", "ann", 0)}
	require.Eventually(t, func() bool {
		status, _ := s.send(void["expired"], "GET /v1/limits", "")
		return status != http.StatusOK
	}, harness.Patience, 50*time.Millisecond)

	before := main.Events()
	for operation := range routes {
		if slices.Contains(publicRoutes, operation) {
			continue
		}
		line, _ := fill(userCall{operation: operation}, main.ID)
		for why, token := range void {
			status, answer := s.send(token, line, "{}")
			require.Equal(t, http.StatusUnauthorized, status, "%s with a token that is %s: %s", line, why, answer)
		}
		for _, token := range append(strangers, ann) {
			s.expect(http.StatusForbidden, token, line+"?tenant=acme", "{}")
			if slices.Contains(closedToUsers, operation) {
				s.expect(http.StatusForbidden, token, line, "{}")
			}
		}
	}
	for _, call := range openToUsers {
		line, body := fill(call, main.ID)
		if !strings.Contains(line+body, main.ID) {
			for _, token := range strangers {
				require.NotContains(t, s.expect(call.status, token, line, body), main.ID, line)
			}
			continue
		}
		for _, token := range strangers {
			s.expect(http.StatusNotFound, token, line, body)
		}
		line, body = fill(call, children[0].ID)
		s.expect(http.StatusNotFound, ann, line, body)
	}
	require.Equal(t, before, main.Events(), "no refused request has any effect")

	for _, call := range openToUsers {
		// A stream of a session that waits for the tenant or its model would not end.
		if strings.HasPrefix(routes[call.operation], "GET") && call.operation != "chat-resume" {
			for _, other := range others {
				line, _ := fill(call, other.ID)
				s.send(ann, line, "")
			}
		}
		line, body := fill(call, main.ID)
		require.Contains(t, s.expect(call.status, ann, line, body), call.shows, call.operation)
	}
}

// requireMarkers shows that the tenant does see every marker, so that their absence means something.
func requireMarkers(s *shop, sessions []*harness.Session) {
	var logs []byte
	for _, session := range sessions {
		log, err := s.Bytes(s.t.Context(), http.MethodGet, client.Path(session.ID, "events"), nil)
		require.NoError(s.t, err)
		logs = append(logs, log...)
	}
	for _, marker := range append(markers, imageID(hiddenImage)) {
		require.True(s.t, strings.Contains(string(logs), marker), marker)
	}
}

func TestWhatElseAUsersTokenCouldReach(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the binary")
	}
	t.Parallel()
	s := openShop(t)
	user := s.user("ann")
	ann := user.Token

	// The routes of another protocol are not in the OpenAPI file.
	s.expect(403, ann, "GET /openai/v1/agents", "")
	s.expect(403, ann, "GET /openai/v1/agents/sessions", "")

	// Settings.
	worked := s.sessionOf("work")
	path := client.Path(worked.ID)
	for _, setting := range []string{`"model":"down"`, `"system":"x"`, `"tools":[]`, `"allowedTools":[]`, `"metadata":{}`} {
		s.expect(403, ann, "POST /v1/sessions", `{"agent":"support",`+setting+`}`)
		s.expect(403, ann, "PATCH "+path, `{`+setting+`}`)
	}
	for _, body := range []string{`{}`, `{"agent":"helper"}`, `{"agent":"support@1"}`, `{"agent":"support","user":"bob"}`, `{"agent":"support","externalId":"x"}`} {
		s.expect(403, ann, "POST /v1/sessions", body)
	}
	s.expect(403, ann, "GET /v1/sessions?user=bob", "")
	s.expect(403, ann, "GET /v1/sessions?externalId=x", "")
	s.expect(403, ann, "POST "+path+"/prompt", `{"outputSchema":{},"content":[{"type":"text","text":"x"}]}`)
	require.Contains(t, s.expect(200, ann, "POST "+path+"/prompt?wait=true", promptBody("/model down")), "Noted.")
	require.Equal(t, "main", worked.View().Model, "a slash command in a prompt is only text")

	// Attachments.
	s.expect(404, ann, "GET "+path+"/attachments/"+imageID(hiddenImage), "")
	_, err := user.PromptAndWait(t.Context(), worked.ID, messages.PromptRequest{Content: []messages.Part{harness.Image(mock.PNG(1))}})
	require.NoError(t, err)
	require.Contains(t, s.expect(200, ann, "GET "+path+"/attachments/"+imageID(mock.PNG(1)), ""), "Cache-Control: no-store")

	// Paging one message at a time passes over the hidden ones, and loses no other.
	whole, err := user.Messages(t.Context(), worked.ID, messages.ConversationRequest{})
	require.NoError(t, err)
	var paged []messages.Message
	for request, more := (messages.ConversationRequest{Limit: 1}), true; more; {
		page, err := user.Messages(t.Context(), worked.ID, request)
		require.NoError(t, err)
		paged, more, request.Before = append(page.Messages, paged...), page.More, page.Messages[0].ID
	}
	require.Equal(t, whole.Messages, paged)

	// An rpcId is its sender's own.
	create := messages.CreateRequest{RPCID: "1", Agent: "support"}
	made := map[string]bool{}
	for _, sender := range []*client.Client{user, s.user("bob"), s.Client, user} {
		session, err := sender.Create(t.Context(), create)
		require.NoError(t, err)
		made[session.ID] = true
	}
	require.Len(t, made, 3)
	s.expect(202, ann, "POST "+path+"/prompt", `{"rpcId":"welcome","content":[{"type":"text","text":"first"}]}`)
	_, err = s.Prompt(t.Context(), worked.ID, messages.PromptRequest{RPCID: "welcome", Content: texts("second")})
	require.NoError(t, err)

	// Questions and messages that are not the user's, by guessed ids.
	for _, prompt := range []string{"call outside__wire hidden-approval", "call backend hidden-backend"} {
		held := s.sessionOf(prompt)
		path, timers := client.Path(held.ID), s.fireTimer(held)
		s.expect(404, ann, "POST "+path+"/questions/"+held.View().Questions[0].QuestionID, `{"approve":true}`)
		s.expect(404, ann, "PATCH "+path+"/inbox/"+timers, `{"mode":"steer"}`)
		s.expect(404, ann, "DELETE "+path+"/inbox/"+timers, "")
		require.Contains(t, s.expect(200, ann, "GET "+path, ""), `"inbox":[],"inboxSize":0`)
		require.Contains(t, s.expect(200, ann, "POST "+path+"/cancel", `{"clearInbox":true}`), `"removed":[]`)
	}
	asking := s.sessionOf("ask")
	s.expect(404, ann, "POST "+path+"/questions/"+asking.View().Questions[0].QuestionID, `{"text":"in another session"}`)

	// A wait and a stream go on through a question that is for the tenant.
	held := s.sessionOf()
	go func() {
		for range 2 {
			held.Answer(harness.Await[*messages.QuestionAsked](held).QuestionID, messages.AnswerRequest{Text: "SECRET-result"})
		}
	}()
	require.Contains(t, s.expect(200, ann, "POST "+client.Path(held.ID, "prompt")+"?wait=true", promptBody("call backend hidden-backend")), "Done.")
	require.Contains(t, s.expect(200, ann, "POST /v1/agents/support/chat", chatBody(held.ID, "call backend hidden-backend")), "Done.")

	// The user approves under ask-user, and sees what they approve. The result of a tool that is not visible stays hidden.
	for prompt, arguments := range map[string]string{"call outside__order shoes": `{"note":"shoes"}`, "call outside__refund boots": `{"note":"boots"}`} {
		session := s.sessionOf()
		answer, err := user.Ask(t.Context(), session.ID, prompt)
		require.NoError(t, err)
		require.Equal(t, arguments, answer.Questions[0].Arguments)
		s.expect(200, ann, "GET /v1/sessions", "")
		stream := s.expect(200, ann, "GET /v1/agents/support/chat/"+session.ID+"/stream", "")
		require.Contains(t, stream, answer.Questions[0].QuestionID)
		require.Contains(t, stream, `"toolName":"`+strings.Fields(prompt)[1]+`"`)
		require.Contains(t, stream, arguments)
		s.expect(200, ann, "POST "+client.Path(session.ID, "questions", answer.Questions[0].QuestionID), `{"approve":true}`)
		require.False(t, harness.Await[*messages.ToolResult](session).IsError)
		s.expect(200, ann, "GET "+client.Path(session.ID, "messages"), "")
	}

	// A child's question is put to the user. Its answer is not, and does not become the title.
	parent := s.sessionOf()
	child, err := s.StartSubagent(t.Context(), parent.ID, messages.SubagentRequest{Agent: "helper", Label: "SECRET-task", Content: texts("ask")})
	require.NoError(t, err)
	question := harness.Await[*messages.QuestionAsked](s.Session(child.ID))
	require.Contains(t, s.expect(200, ann, "GET "+client.Path(parent.ID), ""), "Which size?")
	s.expect(200, ann, "POST "+client.Path(parent.ID, "questions", question.QuestionID), `{"text":"Small"}`)
	harness.Await[*messages.RunEnded](parent)
	require.Contains(t, s.expect(200, ann, "GET "+client.Path(parent.ID), ""), `"title":""`)
}
