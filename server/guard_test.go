package server

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/registry"
	"troupe/server/internal/gate"
)

// furnish gives a tenant a session with an image, a child, an open question and a
// waiting message, and returns what fills in a path with them.
func furnish(f *fixture, owner client) (path string, ids *strings.Replacer) {
	path = owner.session("held")
	go func() {
		call := f.model.Next()
		call.Tool("ask_user_question", `{"question":"Which?"}`)
		call.Finish()
	}()
	question := owner.ask(path, imageBody(pictureData)).Questions[0]
	child := as[messages.Session](owner.do("POST "+path+"/subagents", textBody("look")).is(201))
	f.model.Next()
	return path, strings.NewReplacer(
		"{id}", question.SessionID, "{child}", child.ID, "{questionId}", question.QuestionID,
		"{messageId}", owner.prompt(path, "waits").MessageID,
		"{attachmentId}", fmt.Sprintf("sha256:%x", sha256.Sum256(picture)), "{profile}", "heap",
	)
}

func TestEveryRouteIsClosed(t *testing.T) {
	f := start(t, setup{config: Config{Profiles: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}})
	owner, other := f.as("acme-token"), f.as("other-token")
	path, ids := furnish(f, owner)
	signedIn := f.signIn(`{"token":"acme-token"}`).with("Content-Type", gate.JSONType)
	cookieName, _, _ := strings.Cut(signedIn.headers.Get("Cookie"), "=")
	before := owner.do("GET "+path+"/events", "").is(200).body
	bodies := map[string]string{
		"prompt": textBody("x"), "prompt-subagent": textBody("x"), "start-subagent": textBody("x"), "update-session": `{"title":"x"}`,
		"edit-message": `{"text":"x"}`, "run-command": `{"line":"/plan","images":[]}`, "answer-question": `{"text":"x"}`,
		"set-timer": `{"cron":"@daily","content":[{"type":"text","text":"x"}]}`,
		"rewind":    `{"messageId":"x"}`,
	}
	open := []string{"health", "ready", "login", "logout"}

	described := as[struct {
		Paths map[string]map[string]struct {
			ID string `json:"operationId"`
		} `json:"paths"`
	}](f.do("GET /openapi.json", "").is(200))
	require.Greater(t, len(described.Paths), 20)
	for pattern, operations := range described.Paths {
		for method, operation := range operations {
			line, body := strings.ToUpper(method)+" "+ids.Replace(pattern), bodies[operation.ID]
			t.Log(line)
			for _, c := range []client{owner, signedIn} {
				c.with("Host", "rebound.example:7411").with("Origin", "http://rebound.example:7411").do(line, body).refused(403, messages.RequestForbidden)
				c.with("Origin", "https://elsewhere.example").do(line, body).refused(403, messages.RequestForbidden)
				c.with("Origin", "null").do(line, body).refused(403, messages.RequestForbidden)
				c.with("Sec-Fetch-Site", "same-site").do(line, body).refused(403, messages.RequestForbidden)
			}
			if slices.Contains(open, operation.ID) {
				continue
			}
			for _, c := range []client{f.anonymous(), f.as("wrong"), f.as(""), f.anonymous().with("Cookie", cookieName+"=acme-token")} {
				c.do(line, body).refused(401, messages.RequestUnauthorized)
			}
			switch {
			case strings.Contains(pattern, "{id}"):
				other.do(line, body).refused(404, messages.SessionNotFound)
				other.with("Accept", gate.StreamType).with("If-None-Match", "*").do(line, body).refused(404, messages.SessionNotFound)
			case !strings.HasPrefix(pattern, "/v1/") && pattern != "/openapi.json":
				other.do(line, body).refused(403, messages.RequestForbidden)
				f.do(line, body).is(200)
			}
		}
	}
	assert.Empty(t, as[messages.SessionPage](other.do("GET /v1/sessions", "").is(200)).Sessions)
	assert.Equal(t, string(before), string(owner.do("GET "+path+"/events", "").body))
	owner.do(ids.Replace("GET /v1/sessions/{id}/attachments/{attachmentId}"), "").is(200)
}

func TestHostsAndOriginsThatPass(t *testing.T) {
	f := start(t, setup{config: Config{AllowedHosts: []string{"Troupe.example.com"}}})
	for _, host := range []string{"localhost:7411", "LOCALHOST", "127.0.0.1", "[::1]:7411", "troupe.example.com", "troupe.example.com.:443"} {
		f.with("Host", host).with("Origin", "http://"+host).do("POST /v1/sessions", "").is(201)
	}
	f.with("Origin", "https://troupe.example.com").do("POST /v1/sessions", "").is(201)
	f.with("Sec-Fetch-Site", "none").do("GET /v1/models", "").is(200)
	for _, host := range []string{"localhost.example", "127.0.0.1.example", "a.troupe.example.com"} {
		assert.Contains(t, f.with("Host", host).do("GET /healthz", "").refused(403, messages.RequestForbidden).Detail, "allowed_hosts")
	}
}

func cookieOf(r result) *http.Cookie {
	r.t.Helper()
	cookie, err := http.ParseSetCookie(r.is(204).header.Get("Set-Cookie"))
	require.NoError(r.t, err)
	return cookie
}

func (f *fixture) signIn(body string) client {
	f.t.Helper()
	cookie := cookieOf(f.anonymous().do("POST /v1/login", body))
	return f.anonymous().with("Cookie", cookie.Name+"="+cookie.Value)
}

func TestCookie(t *testing.T) {
	eachProtocol(t, setup{}, func(t *testing.T, f *fixture) {
		cookie := cookieOf(f.anonymous().do("POST /v1/login", `{"token":" acme-token\n"}`))
		assert.True(t, cookie.HttpOnly)
		assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
		assert.Equal(t, f.server.TLS != nil, cookie.Secure)
		assert.NotContains(t, cookie.Value, "acme-token")
		f.as(cookie.Value).do("GET /v1/models", "").refused(401, messages.RequestUnauthorized)

		page := f.anonymous().with("Cookie", cookie.Name+"="+cookie.Value)
		f.as("acme-token").do("GET "+page.with("Origin", f.server.URL).session("echo"), "").is(200)
		page.with("Content-Type", "text/plain").do("POST /v1/sessions", "{}").refused(403, messages.RequestForbidden)
		page.do("GET /metrics", "").refused(403, messages.RequestForbidden)
		assert.Negative(t, cookieOf(page.do("POST /v1/logout", "")).MaxAge)

		for _, body := range []string{``, `{"token":"wrong"}`, `{"code":"wrong"}`} {
			f.anonymous().do("POST /v1/login", body).refused(401, messages.RequestUnauthorized)
		}
	})
}

func TestCodeWorksOnce(t *testing.T) {
	f := start(t, setup{})
	body := `{"code":"` + f.api.NewCode() + `"}`
	f.signIn(body).do("GET /metrics", "").is(200)
	f.anonymous().do("POST /v1/login", body).refused(401, messages.RequestUnauthorized)

	body = `{"code":"` + f.api.NewCode() + `"}`
	require.NoError(t, f.api.SetTokens("", []Account{{Tenant: messages.Operator, Token: "rotated"}}))
	f.anonymous().do("POST /v1/login", body).refused(401, messages.RequestUnauthorized)
}

func TestRotationEndsWhatTheOldTokenOpened(t *testing.T) {
	f := start(t, setup{})
	acme, page, other := f.as("acme-token"), f.signIn(`{"token":"acme-token"}`), f.as("other-token")
	path := acme.session("held")
	stream, feed, unaffected := acme.stream(path+"/events"), page.stream("/v1/events"), other.stream("/v1/events")
	waiting := make(chan result)
	go func() { waiting <- acme.do("POST "+path+"/prompt?wait=true", textBody("slow")) }()
	f.model.Next()

	rotated := slices.Clone(testAccounts)
	rotated[1].Token = "other-token"
	require.ErrorContains(t, f.api.SetTokens("", rotated), "same token")
	acme.do("GET "+path, "").is(200)

	rotated[1].Token = "new-token"
	require.NoError(t, f.api.SetTokens("", rotated))
	stream.ends()
	feed.ends()
	(<-waiting).refused(401, messages.RequestUnauthorized)
	acme.do("GET "+path, "").refused(401, messages.RequestUnauthorized)
	page.do("GET "+path, "").refused(401, messages.RequestUnauthorized)
	f.as("new-token").do("GET "+path, "").is(200)
	other.session("echo")
	unaffected.until(messages.ChangeStatus)
}

func TestTenantsShare(t *testing.T) {
	f := start(t, setup{})
	f.host.Registry().SetGrants(map[string]registry.Grant{"acme": {Models: []string{"held"}, MaxTurns: 1}})
	limited := slices.Clone(testAccounts)
	limited[2].MaxRequests = 1
	require.NoError(t, f.api.SetTokens("", limited))

	acme := f.as("acme-token")
	offered := as[struct {
		Models       []messages.ModelInfo `json:"models"`
		DefaultModel string               `json:"defaultModel"`
	}](acme.do("GET /v1/models", "").is(200))
	assert.Len(t, offered.Models, 1)
	assert.Equal(t, "held", offered.DefaultModel)
	acme.do("POST /v1/sessions", `{"model":"echo"}`).refused(422, messages.RequestInvalid)
	acme.prompt(acme.session("held"), "runs")
	f.model.Next()
	acme.do("POST "+acme.session("held")+"/prompt", textBody("one too many")).refused(429, messages.TenantLimit)

	other := f.as("other-token")
	feed := other.stream("/v1/events")
	other.do("GET /v1/models", "").refused(429, messages.TenantLimit)
	require.NoError(t, feed.body.Close())
	eventually(t, func() bool { return other.do("GET /v1/models", "").status == 200 })
}

func TestRequestRate(t *testing.T) {
	f := start(t, setup{})
	synctest.Test(t, func(t *testing.T) {
		api, err := New(f.host, Config{Token: "operator-token", Accounts: []Account{{Tenant: "acme", Token: "acme-token", RequestsPerSecond: 5}}, AllowShortTokens: true})
		require.NoError(t, err)
		served := func(token string) (count int) {
			for range 50 {
				request, answer := httptest.NewRequest(http.MethodGet, "http://localhost/v1/models", nil), httptest.NewRecorder()
				request.Header.Set("Authorization", "Bearer "+token)
				if api.ServeHTTP(answer, request); answer.Code == 200 {
					count++
				} else {
					result{t, answer.Code, answer.Header(), answer.Body.Bytes()}.refused(429, messages.TenantLimit)
				}
			}
			return count
		}
		assert.Equal(t, 5, served("acme-token"))
		assert.Equal(t, 50, served("operator-token"))
		time.Sleep(time.Second)
		assert.Equal(t, 5, served("acme-token"))
	})
}

func TestConnectionLimit(t *testing.T) {
	f := start(t, setup{config: Config{MaxConnections: 2}})
	first := f.stream("/v1/events")
	f.stream("/v1/events")
	f.do("GET /v1/models", "").refused(503, messages.HostUnavailable)
	require.NoError(t, first.body.Close())
	eventually(t, func() bool { return f.do("GET /v1/models", "").status == 200 })
}

func TestMetricsListenerServesNothingElse(t *testing.T) {
	handler := start(t, setup{}).api.MetricsServer().Handler
	for url, status := range map[string]int{
		"localhost/metrics": 200, "localhost/readyz": 200, "localhost/v1/sessions": 404, "localhost/debug/pprof/heap": 404, "rebound.example/metrics": 403,
	} {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://"+url, nil))
		assert.Equal(t, status, answer.Code, url)
	}
}
