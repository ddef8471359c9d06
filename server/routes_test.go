package server

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/actors/session"
	"troupe/messages"
)

type eventPage struct {
	Events []messages.Event `json:"events"`
	More   bool             `json:"more"`
}

func TestSessionRoutes(t *testing.T) {
	f := start(t, setup{})
	bare := as[messages.Session](f.do("POST /v1/sessions", "").is(201))
	assert.Equal(t, "echo", bare.Model)

	const create = `{"rpcId":"r1","title":"Café","externalId":"x 1","metadata":{"a":[1]}}`
	made := f.do("POST /v1/sessions", create).is(201)
	assert.Equal(t, made.body, f.do("POST /v1/sessions", create).is(201).body)
	f.do("POST /v1/sessions", `{"rpcId":"r1"}`).refused(409, messages.RequestConflict)
	id := as[messages.Session](made).ID
	path := "/v1/sessions/" + id

	first := as[messages.SessionPage](f.do("GET /v1/sessions?limit=1", "").is(200))
	second := as[messages.SessionPage](f.do("GET /v1/sessions?limit=1&cursor="+first.NextCursor, "").is(200))
	assert.Equal(t, []string{id, bare.ID}, []string{first.Sessions[0].ID, second.Sessions[0].ID})
	assert.Equal(t, id, as[messages.SessionPage](f.do("GET /v1/sessions?externalId=x+1", "")).Sessions[0].ID)
	assert.JSONEq(t, `{"sessions":[]}`, string(f.do("GET /v1/sessions?externalId=none", "").body))

	f.do("PATCH "+path, `{"title":"Renamed"}`).is(200)
	got := as[messages.Session](f.do("GET "+path, "").is(200))
	assert.Equal(t, "Renamed", got.Title)
	assert.JSONEq(t, `{"a":[1]}`, string(got.Metadata))

	assert.Contains(t, f.ask(path, textBody("hello")).Text, "hello")
	assert.NotEqual(t, id, as[messages.Session](f.do("POST "+path+"/fork", "").is(201)).ID)
	assert.Empty(t, f.do("DELETE "+path, "").is(204).body)
	f.do("GET "+path, "").refused(404, messages.SessionNotFound)
}

func TestInboxRoutes(t *testing.T) {
	f := start(t, setup{options: troupe.Options{Limits: session.Limits{MaxInbox: 2}}})
	path := f.session("held")
	running := f.prompt(path, "first")
	f.model.Next()
	second, third := f.prompt(path, "second"), f.prompt(path, "third")
	assert.Equal(t, []messages.Placement{"transcript", "queued"}, []messages.Placement{running.Placement, second.Placement})
	f.do("POST "+path+"/prompt", textBody("fourth")).refused(429, messages.InboxFull)

	edited := as[messages.InboxItem](f.do("PATCH "+path+"/inbox/"+second.MessageID, `{"text":"changed","mode":"steer"}`).is(200))
	assert.Equal(t, messages.PlacedSteering, edited.Placement)
	f.do("DELETE "+path+"/inbox/"+third.MessageID, "").is(204)
	f.do("DELETE "+path+"/inbox/"+running.MessageID, "").refused(409, messages.RequestConflict)
	f.do("PATCH "+path+"/inbox/nonsense", `{"text":"x"}`).refused(404, messages.MessageNotFound)

	removed := as[messages.Cancelled](f.do("POST "+path+"/cancel", `{"clearInbox":true}`).is(200)).Removed
	require.Len(t, removed, 1)
	assert.Equal(t, "changed", messages.TextOf(removed[0].Content))
	assert.JSONEq(t, `{"removed":[]}`, string(f.do("POST "+path+"/cancel", "").is(200).body))
}

func TestWaitEndsAtAQuestion(t *testing.T) {
	f := start(t, setup{})
	path := f.session("held")
	go func() {
		call := f.model.Next()
		call.Tool("ask_user_question", `{"question":"Which?"}`)
		call.Finish()
	}()
	questions := f.ask(path, textBody("choose")).Questions
	require.Len(t, questions, 1)

	answer := "POST " + path + "/questions/" + questions[0].QuestionID
	assert.Equal(t, "blue", as[messages.QuestionAnswered](f.do(answer, `{"text":"blue"}`).is(200)).Text)
	f.do(answer, `{"text":"red"}`).refused(409, messages.RequestConflict)
	f.do("POST "+path+"/questions/nonsense", `{"text":"red"}`).refused(404, messages.QuestionNotFound)
	assert.Contains(t, string(f.model.Next().Body), "blue")
}

func TestSubagentRoutes(t *testing.T) {
	f := start(t, setup{options: troupe.Options{Limits: session.Limits{MaxChildren: 1}}})
	path := f.session("echo")
	child := as[messages.Session](f.do("POST "+path+"/subagents", textBody("look")).is(201))
	busy := f.session("held")
	f.do("POST "+busy+"/subagents", textBody("work")).is(201)
	f.do("POST "+busy+"/subagents", textBody("one too many")).refused(409, messages.SubagentLimit)
	assert.Equal(t, child.ID, as[map[string][]messages.Session](f.do("GET "+path+"/subagents", "").is(200))["subagents"][0].ID)

	childPath := path + "/subagents/" + child.ID
	f.prompt(childPath, "more")
	assert.Contains(t, f.ask(childPath, textBody("and more")).Text, "and more")
	f.do("POST "+childPath+"/prompt", imageBody("?")).refused(422, messages.SubagentAttachmentInvalid)
	f.do("POST "+path+"/subagents/nonsense/prompt", textBody("x")).refused(404, messages.SubagentNotFound)
}

func TestCommandRoutes(t *testing.T) {
	f := start(t, setup{})
	run := "POST " + f.session("echo") + "/commands"
	assert.Contains(t, string(f.do("GET /v1/commands", "").is(200).body), `"name":"goal"`)
	assert.Equal(t, messages.CommandSuccess, as[messages.CommandDone](f.do(run, `{"line":"/model","images":[]}`).is(200)).Kind)
	for body, reason := range map[string]messages.Reason{
		`{"line":"/model","images":[{"data":"` + pictureData + `"}]}`: messages.CommandTakesNoImages,
		`{"line":"/plan","images":[{"mediaType":"image/png"}]}`:       messages.InvalidImageBase64,
	} {
		assert.Equal(t, reason, as[messages.CommandDone](f.do(run, body).is(200)).Reason)
	}
	f.do(run, `{"line":"/nothing","images":[]}`).refused(404, messages.CommandUnknown)
	for _, body := range []string{`{"line":"/model"}`, `{"line":"/model","images":null}`, `{"images":[]}`} {
		assert.Contains(t, f.do(run, body).refused(422, messages.RequestInvalid).Detail, "is required")
	}
}

func TestAttachmentRoute(t *testing.T) {
	f := start(t, setup{})
	path, other := f.session("echo"), f.session("echo")
	seq := f.ask(path, imageBody(pictureData)).Seq
	added := as[eventPage](f.do("GET "+path+"/events", "").is(200)).Events[seq-1].Data.(*messages.InboxAdded)
	image := "/attachments/" + added.Content[0].Attachment.AttachmentID

	read := f.do("GET "+path+image, "").is(200)
	assert.Equal(t, picture, read.body)
	assert.Equal(t, "image/png", read.header.Get("Content-Type"))
	assert.Equal(t, "nosniff", read.header.Get("X-Content-Type-Options"))
	assert.Equal(t, "private, max-age=31536000, immutable", read.header.Get("Cache-Control"))

	cached := f.with("If-None-Match", `"stale", W/`+read.header.Get("ETag"))
	assert.Equal(t, read.header.Get("ETag"), cached.do("GET "+path+image, "").is(304).header.Get("ETag"))
	for _, c := range []client{f.client, cached} {
		refusal := c.do("GET "+other+image, "")
		assert.Equal(t, messages.AttachmentNotReferenced, refusal.refused(404, messages.AttachmentNotFound).Reason)
		assert.Equal(t, "no-store", refusal.header.Get("Cache-Control"))
	}
}

func TestImageRefusalsSayWhich(t *testing.T) {
	f := start(t, setup{})
	prompt := "POST " + f.session("echo") + "/prompt"
	for _, bad := range []string{`{"type":"image"}`, `{"type":"image","data":""}`, `{"type":"image","data":"data:image/png;base64,AAAA"}`} {
		p := f.do(prompt, `{"content":[{"type":"text","text":"x"},{"type":"image","data":"`+pictureData+`"},`+bad+`]}`).
			refused(422, messages.SessionAttachmentInvalid)
		assert.Equal(t, messages.InvalidImageBase64, p.Reason)
		assert.Equal(t, new(1), p.Index)
	}
}

func TestEveryRefusalIsAProblem(t *testing.T) {
	f := start(t, setup{config: Config{NoPage: true}})
	path := f.session("echo")
	prompt, long, longer := "POST "+path+"/prompt", strings.Repeat("x", 10_000), strings.Repeat("x", 1<<20)
	for _, c := range []struct {
		line, body string
		status     int
		detail     string
	}{
		{prompt, ``, 400, "needs a JSON body"},
		{prompt, `hello`, 400, "not JSON"},
		{prompt, `{"content":[`, 400, "not JSON"},
		{prompt, textBody("a") + textBody("b"), 400, "more than one"},
		{prompt, textBody("a") + `x`, 400, "not JSON"},
		{prompt, textBody("\xff"), 400, "UTF-8"},
		{prompt, `{"content":[],"content":[]}`, 400, "duplicate"},
		{prompt, `[]`, 422, "the body must be an object"},
		{strings.Replace(prompt, "/prompt", "/timers", 1), `{"at":"2030-01-02 09:00"}`, 422, "at must be a time with its offset"},
		{prompt, `{}`, 422, "needs an image or some text"},
		{prompt, `{"content":"` + longer + `"}`, 422, "content must be an array"},
		{prompt, `{"content":[{"type":"text","text":1}]}`, 422, "content[0].text must be a string"},
		{prompt, `{"content":[{"type":"image","attachment":{"attachmentId":"x"}}]}`, 422, `content[0] has the unknown field "attachment"`},
		{prompt, `{"Content":[]}`, 422, "it takes: rpcId, mode, content"},
		{prompt, `{"` + longer + `":1}`, 422, "unknown field"},
		{prompt, `{"mode":"` + longer + `"}`, 422, `must be "queue" or "steer"`},
		{prompt, `{"content":[{"type":"` + longer + `"}]}`, 422, `must be "text", "image" or "file"`},
		{prompt + "?wait=" + long, textBody("a"), 422, "true, false or run"},
		{prompt + "?wiat=true", textBody("a"), 422, "query.wiat: unknown"},
		{"POST " + path + "/fork", `{"seq":-1}`, 422, "seq must be a whole number"},
		{"POST /v1/sessions", `{"model":"` + longer + `"}`, 422, "choose from: echo, held"},
		{"GET /v1/sessions?limit=1001", ``, 422, "query.limit"},
		{"GET /v1/sessions?" + long, ``, 422, "unknown"},
		{"GET /v1/sessions?cursor=" + long, ``, 422, "nextCursor"},
		{"GET " + path + "/events?after=-1", ``, 422, "query.after"},
		{"GET /v1/" + long, ``, 404, "no route"},
		{"GET /", ``, 404, "no route"},
		{"PUT " + path, `{}`, 405, "takes GET, PATCH, DELETE"},
	} {
		assert.Contains(t, f.do(c.line, c.body).refused(c.status, messages.RequestInvalid).Detail, c.detail)
	}
	assert.Regexp(t, "it takes: type, [\\w, ]+$", f.do(prompt, `{"content":[{"Bytes":""}]}`).refused(422, messages.RequestInvalid).Detail,
		"a field that is only for Go is not offered")
	f.with("Content-Encoding", "gzip").do(prompt, "x").refused(415, messages.RequestInvalid)
	f.do("GET /v1/sessions/"+long, "").refused(404, messages.SessionNotFound)
	assert.Len(t, as[eventPage](f.do("GET "+path+"/events", "")).Events, 1, "a refusal leaves nothing")
}

func TestAnyContentTypeWithAToken(t *testing.T) {
	f := start(t, setup{})
	f.with("Content-Type", "application/x-www-form-urlencoded").with("Accept", "text/html").do("POST /v1/sessions", `{"title":"curl"}`).is(201)
	f.send("POST /v1/sessions", io.MultiReader(strings.NewReader(" \n"))).is(201)
}

func TestPageIsOpenAndApart(t *testing.T) {
	f := start(t, setup{})
	visitor := f.anonymous().with("Sec-Fetch-Site", "cross-site")
	assert.Contains(t, string(visitor.do("GET /", "").is(200).body), "<title>Troupe</title>")
	start(t, setup{config: Config{NoPage: true}}).do("GET /", "").refused(404, messages.RequestInvalid)
	visitor.do("GET /v1/nothing", "").refused(404, messages.RequestInvalid)
	visitor.with("Host", "rebound.example").do("GET /", "").refused(403, messages.RequestForbidden)
}

func TestPanicCostsOneRequest(t *testing.T) {
	f := start(t, setup{config: Config{Profiles: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("private words") })}})
	p := f.with("X-Request-Id", "trace-7").do("GET /debug/pprof/heap", "").refused(500, messages.HostInternal)
	assert.Contains(t, p.Detail, "trace-7")
	assert.Regexp(t, `"request":"trace-7".*TestPanicCostsOneRequest`, f.log.String())
	assert.NotContains(t, f.log.String(), "private words")
	f.do("GET /healthz", "").is(200)
}

func TestLogsAndMetricsHoldNoContent(t *testing.T) {
	f := start(t, setup{config: Config{NoPage: true}})
	path := f.session("echo")
	f.ask(path, textBody("private words"))
	f.do("POST "+path+"/prompt?private", `{"private":1}`).is(422)
	f.with("X-Request-Id", "private words").as("private-token").do("GET /v1/sessions/private", "").is(401)
	f.do("GET /private", "").is(404)

	var metrics string
	eventually(t, func() bool {
		metrics = string(f.do("GET /metrics", "").body)
		return strings.Contains(metrics, `troupe_http_requests_total{operation="none",status="404"} 1`)
	})
	assert.Contains(t, metrics, `troupe_http_requests_total{operation="prompt",status="200"} 1`)
	assert.Contains(t, f.log.String(), `"operation":"prompt"`)
	assert.NotRegexp(t, "private|operator-token", f.log.String()+metrics)
}

func TestClosingHost(t *testing.T) {
	f := start(t, setup{})
	path := f.session("held")
	stream, waiting := f.stream(path+"/events"), make(chan result)
	go func() { waiting <- f.do("POST "+path+"/prompt?wait=true", textBody("slow")) }()
	f.model.Next()
	f.anonymous().do("GET /readyz", "").is(200)

	f.closeHost()
	stream.ends()
	assert.Contains(t, (<-waiting).refused(503, messages.HostUnavailable).Detail, "was accepted")
	f.anonymous().do("GET /readyz", "").refused(503, messages.HostUnavailable)
	f.anonymous().do("GET /healthz", "").is(200)
	f.do("POST "+path+"/prompt", textBody("late")).refused(503, messages.HostUnavailable)
}
