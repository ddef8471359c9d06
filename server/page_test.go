package server

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"troupe/messages"
)

// socket opens one, or returns the status with which it was refused.
func (c client) socket(path string) (*websocket.Conn, int) {
	c.t.Helper()
	conn, response, err := websocket.Dial(c.t.Context(), c.f.server.URL+path, &websocket.DialOptions{HTTPHeader: c.headers}) //nolint:bodyclose // Dial does.
	require.NotNil(c.t, response, err)
	if err == nil {
		c.t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

func readFrame[T any](t *testing.T, conn *websocket.Conn) (entries []T, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, frame, err := conn.Read(ctx)
	require.NoError(t, ctx.Err())
	if err == nil {
		require.NoError(t, messages.Unmarshal(frame, &entries))
	}
	return entries, err
}

func socketOf(session string) string {
	return strings.Replace(session, "/v1/", "/v1/page/", 1) + "/events"
}

func TestSocketsKeepToTheirTenantAndOrigin(t *testing.T) {
	f := start(t, setup{})
	session := f.session("echo")
	status := func(_ *websocket.Conn, status int) int { return status }
	for _, path := range []string{"/v1/page/events", socketOf(session)} {
		require.Equal(t, http.StatusUnauthorized, status(f.anonymous().socket(path)))
		require.Equal(t, http.StatusForbidden, status(f.with("Origin", "http://127.0.0.1:1").socket(path)))
		require.Equal(t, http.StatusSwitchingProtocols, status(f.with("Origin", f.server.URL).socket(path)))
		f.do("GET "+path, "").refused(422, messages.RequestInvalid)
	}
	acme := f.as("acme-token")
	require.Equal(t, http.StatusNotFound, status(acme.socket(socketOf(session))))

	feed, _ := acme.socket("/v1/page/events")
	f.session("echo")
	own := acme.session("echo")
	changes, err := readFrame[messages.Change](t, feed)
	require.NoError(t, err)
	require.Equal(t, own, "/v1/sessions/"+changes[0].Data.ID)

	require.NoError(t, f.api.SetTokens("", testAccounts[:1]))
	_, err = readFrame[messages.Change](t, feed)
	require.Error(t, err)
}

func TestSocketResumesAndGivesBackItsConnection(t *testing.T) {
	f := start(t, setup{})
	session := f.session("echo")
	f.ask(session, textBody("hello"))
	conn, _ := f.socket(socketOf(session) + "?after=2")
	events, err := readFrame[messages.Event](t, conn)
	require.NoError(t, err)
	require.EqualValues(t, 3, events[0].Seq)

	require.NoError(t, conn.CloseNow())
	f.server.CloseClientConnections()
	eventually(t, func() bool { return f.api.gate.Connections.Load() == 0 })
}

func TestMarkdownIsRenderedInBatches(t *testing.T) {
	f := start(t, setup{})
	const route = "POST /v1/page/markdown"
	rendered := as[map[string][]string](f.do(route, `{"texts":["*a*","`+strings.Repeat(">", 100)+`"]}`).is(200))
	require.Equal(t, []string{"<p><em>a</em></p>\n", ""}, rendered["html"])
	f.do(route, `{"texts":[`+strings.Repeat(`"",`, 256)+`""]}`).refused(422, messages.RequestInvalid)
	f.anonymous().do(route, `{"texts":[]}`).refused(401, messages.RequestUnauthorized)
}

func TestARequestForAnotherAccountIsRefused(t *testing.T) {
	f := start(t, setup{})
	require.JSONEq(t, `{"account":"operator","tenants":["acme","other"]}`, string(f.do("GET /v1/page/account", "").is(200).body))
	f.with("X-Troupe-Account", "operator").do("GET /v1/sessions", "").is(200)
	f.with("X-Troupe-Account", "acme").do("POST /v1/sessions", "").refused(401, messages.RequestUnauthorized)
	_, status := f.socket("/v1/page/events?account=acme")
	require.Equal(t, http.StatusUnauthorized, status)
}
