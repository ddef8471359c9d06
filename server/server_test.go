package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/assert"

	"troupe/messages"
)

func TestNewRefusesAnUnsafeConfig(t *testing.T) {
	host := start(t, setup{}).host
	const token = "0123456789abcdef"
	for want, config := range map[string]Config{
		"Token is empty":       {},
		"could be guessed":     {Token: token[1:]},
		"of acme could be":     {Token: token, Accounts: []Account{{Tenant: "acme", Token: "short"}}},
		"with a token":         {Accounts: []Account{{Tenant: "acme"}}, AllowShortTokens: true},
		"same token":           {Token: token, Accounts: []Account{{Tenant: "acme", Token: token}}},
		"must not be negative": {Token: token, WriteTimeout: -1},
		"line break":           {Token: token + "\n"},
		"negative limit":       {Accounts: []Account{{Tenant: "acme", Token: token, RequestsPerSecond: -1}}},
	} {
		_, err := New(host, config)
		assert.ErrorContains(t, err, want)
	}
}

func TestMountedBesideAProgramsRoutes(t *testing.T) {
	for _, prefix := range []string{"", "/agents"} {
		t.Run("prefix="+prefix, func(t *testing.T) {
			f := start(t, setup{})
			mux := http.NewServeMux()
			mux.Handle(prefix+"/", http.StripPrefix(prefix, f.api))
			mux.HandleFunc("GET /own", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "mine") })
			f.server.Close()
			f.server = httptest.NewServer(mux)
			origin := f.server.URL

			assert.Equal(t, "mine", string(f.anonymous().do("GET /own", "").is(200).body))
			assert.Contains(t, string(f.anonymous().do("GET "+prefix+"/", "").is(200).body), `src="static/js/main.js"`)
			f.anonymous().do("GET "+prefix+"/static/js/main.js", "").is(200)

			f.server.URL += prefix
			f.anonymous().do("GET /v1/models", "").refused(401, messages.RequestUnauthorized)
			f.with("Origin", "https://elsewhere.example").do("GET /v1/models", "").refused(403, messages.RequestForbidden)
			f.with("Host", "rebound.example").do("GET /v1/models", "").refused(403, messages.RequestForbidden)

			browser := f.signIn(`{"token":"acme-token"}`).with("Origin", origin)
			session := browser.session("echo")
			stream := browser.stream(session + "/events")
			assert.Contains(t, browser.ask(session, textBody("hello")).Text, "hello")
			stream.until("turn/end")
			_, status := browser.socket(socketOf(session))
			assert.Equal(t, http.StatusSwitchingProtocols, status)
		})
	}
}

func TestImportingTheServerChangesNoGlobals(t *testing.T) {
	_, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/heap", nil))
	assert.Empty(t, pattern)
	assert.IsType(t, &huma.ErrorModel{}, huma.Error404NotFound("a program's own"))
	assert.True(t, huma.DefaultArrayNullable)
}
