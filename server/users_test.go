package server

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	api "troupe/client"
	"troupe/messages"
)

// startForUsers gives the tenant acme the agent "support", whose calls wait for the test.
func startForUsers(t *testing.T, s setup) (f *fixture, acme client) {
	f = start(t, s)
	acme = f.as("acme-token")
	acme.do("PUT /v1/agents/support", `{"model":"held"}`).is(200)
	return f, acme
}

// user returns a client with a token that the tenant has made.
func (c client) user(name string) client {
	c.t.Helper()
	return c.as(as[messages.Token](c.do("POST /v1/tokens", fmt.Sprintf(`{"user":%q,"agents":["support"]}`, name)).is(201)).Token)
}

func (c client) supportSession() string {
	c.t.Helper()
	return "/v1/sessions/" + as[messages.Session](c.do("POST /v1/sessions", `{"agent":"support"}`).is(201)).ID
}

// waiting sends a prompt that waits for its answer.
func (c client) waiting(session string) <-chan result {
	answered := make(chan result, 1)
	go func() { answered <- c.do("POST "+session+"/prompt?wait=true", textBody("hello")) }()
	return answered
}

func TestTokenRequests(t *testing.T) {
	f, acme := startForUsers(t, setup{})
	for _, body := range []string{
		`{"agents":[]}`, `{"user":"ann"}`, `{"user":"` + strings.Repeat("x", 257) + `","agents":[]}`, `{"user":"ann","agents":["support@1"]}`,
		`{"user":"ann","agents":[],"ttlSeconds":86401}`, `{"user":"ann","agents":[],"ttlSeconds":-1}`,
	} {
		acme.do("POST /v1/tokens", body).refused(422, messages.RequestInvalid)
	}
	acme.do("POST /v1/tokens", `{"user":"ann","agents":["typo"]}`).refused(404, messages.AgentNotFound)
	f.do("POST /v1/tokens?tenant=removed", `{"user":"ann","agents":[]}`).refused(422, messages.RequestInvalid)

	token := as[messages.Token](f.do("POST /v1/tokens?tenant=acme", `{"user":"ann","agents":["support"]}`).is(201))
	assert.WithinDuration(t, time.Now().Add(time.Hour), token.ExpiresAt, time.Minute)
	claims := jwt.MapClaims{}
	_, _, err := jwt.NewParser().ParseUnverified(token.Token, claims)
	require.NoError(t, err)
	assert.Equal(t, "ann", claims["sub"])
	assert.Equal(t, "ann", as[messages.Session](acme.do("GET "+f.as(token.Token).supportSession(), "").is(200)).User)
	f.anonymous().do("POST /v1/login", `{"token":"`+token.Token+`"}`).refused(401, messages.RequestUnauthorized)

	require.NoError(t, f.api.SetTokens("a.dotted.token", nil))
	f.as("a.dotted.token").do("GET /v1/models", "").is(200)
}

func TestOnlyAUsersTokenCrossesOrigins(t *testing.T) {
	const allow = "Access-Control-Allow-Origin"
	f, acme := startForUsers(t, setup{})
	from := func(c client) client {
		return c.with("Origin", "https://shop.example").with("Sec-Fetch-Site", "cross-site")
	}
	preflight := func(method, path string) result {
		return from(f.anonymous()).with("Access-Control-Request-Method", method).with("Access-Control-Request-Headers", "authorization,content-type").do("OPTIONS "+path, "")
	}
	ann := from(acme.user("ann"))
	session := ann.supportSession()
	asked := preflight("PATCH", session).is(204).header
	assert.Equal(t, "*", asked.Get(allow))
	assert.Equal(t, "authorization,content-type", asked.Get("Access-Control-Allow-Headers"))
	assert.Empty(t, asked.Get("Access-Control-Allow-Credentials"))
	assert.Empty(t, preflight("POST", "/v1/tokens").is(405).header.Get(allow))

	assert.Equal(t, "*", ann.do("GET "+session, "").is(200).header.Get(allow))
	assert.Equal(t, "*", ann.as("not.a.token").do("GET "+session, "").is(401).header.Get(allow), "a page must learn that it needs a new token")
	signedIn := f.signIn(`{"token":"acme-token"}`)
	signedIn.as("not.a.token").do("GET "+session, "").refused(401, messages.RequestUnauthorized)
	for _, other := range []client{acme, signedIn, f.client} {
		assert.Empty(t, from(other).do("GET "+session, "").is(403).header.Get(allow))
	}
}

func TestAUsersWaitEndsWithTheirToken(t *testing.T) {
	f, acme := startForUsers(t, setup{})
	ann := acme.user("ann")
	answered := ann.waiting(ann.supportSession())
	call := f.model.Next()
	acme.do("DELETE /v1/users/ann", "").is(204)
	(<-answered).refused(404, messages.SessionNotFound)
	call.WaitClosed()
	again := acme.user("ann")
	ann.do("GET /v1/sessions", "").refused(401, messages.RequestUnauthorized)

	brief := f.as(as[messages.Token](acme.do("POST /v1/tokens", `{"user":"ann","agents":["support"],"ttlSeconds":2}`).is(201)).Token)
	assert.Contains(t, (<-brief.waiting(again.supportSession())).refused(401, messages.RequestUnauthorized).Detail, "expired")
	f.model.Next()

	answered = again.waiting(again.supportSession())
	f.model.Next()
	require.NoError(t, f.api.SetTokens("", []Account{{Tenant: "acme", Token: "rotated"}}))
	(<-answered).refused(401, messages.RequestUnauthorized)
	again.do("GET /v1/sessions", "").refused(401, messages.RequestUnauthorized)
}

func TestAUserOfAnyNameCanBeDeleted(t *testing.T) {
	f := start(t, setup{})
	operator := &api.Client{URL: f.server.URL, Token: "operator-token", HTTP: f.server.Client()}
	for _, name := range []string{"a/b", "//", ".", "..", "a/../b", "%2F", "a b+c?d#e", "Zoë", "\x00\n", "*", strings.Repeat("é", 128)} {
		_, err := operator.Create(t.Context(), messages.CreateRequest{User: name})
		require.NoError(t, err)
		require.Len(t, as[messages.SessionPage](f.do("GET /v1/sessions?user="+url.QueryEscape(name), "").is(200)).Sessions, 1, "%q", name)
		assert.NoError(t, operator.DeleteUser(t.Context(), name), "%q", name)
		assert.Empty(t, as[messages.SessionPage](f.do("GET /v1/sessions?user="+url.QueryEscape(name), "").is(200)).Sessions, "%q", name)
	}
}

func TestOneUserCannotUseUpTheTenantsTurns(t *testing.T) {
	f, acme := startForUsers(t, setup{options: troupe.Options{UserMaxTurns: 2}, config: Config{UserRequestsPerSecond: 1000}})
	ann, bob := acme.user("ann"), acme.user("bob")
	first, second, third := ann.supportSession(), ann.supportSession(), ann.supportSession()
	answered := ann.waiting(first)
	call := f.model.Next()
	ann.prompt(second, "hello")
	// This turn goes on to wait in the store, with no actor, and must still count.
	f.model.Next().FailRetryAfter(http.StatusTooManyRequests, time.Hour)
	eventually(t, func() bool { return as[messages.Session](acme.do("GET "+second, "")).Retry != nil })

	ann.do("POST "+third+"/prompt", textBody("hello")).refused(429, messages.TenantLimit)
	ann.prompt(second, "joins a session that is counted")
	bob.prompt(bob.supportSession(), "hello")
	acme.prompt(ann.supportSession(), "the tenant is not held to the user's limit")
	call.Reply("Done.")
	(<-answered).is(200)
	ann.prompt(third, "hello")
}

func TestOneUserCannotUseUpTheTenantsRequests(t *testing.T) {
	f, acme := startForUsers(t, setup{})
	ann, bob := acme.user("ann"), acme.user("bob")
	session := ann.supportSession()
	require.NoError(t, f.api.SetTokens("", []Account{{Tenant: "acme", Token: "acme-token", MaxRequests: 4, RequestsPerSecond: 40}}))
	answered := ann.waiting(session)
	call := f.model.Next()
	assert.Contains(t, ann.do("GET "+session, "").refused(429, messages.TenantLimit).Detail, "1 requests and streams")
	bob.do("GET /v1/sessions", "").is(200)
	call.Reply("Done.")
	(<-answered).is(200)

	eventually(t, func() bool {
		return bytes.Contains(ann.do("GET /v1/limits", "").body, []byte("you may send 10 requests a second"))
	})
	for range 100 {
		ann.do("GET /v1/limits", "")
	}
	bob.do("GET /v1/sessions", "").is(200)
	acme.do("GET /v1/sessions", "").is(200)
}

func TestAUserWhoReadsSlowlyHoldsUpNoOtherUser(t *testing.T) {
	f, acme := startForUsers(t, setup{config: Config{MaxAnswerBytes: 64 << 20}})
	// It is larger than what the sockets' buffers take off the host.
	file := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("a line of a long file\n"), 8<<20/22))
	upload := func(user client) (path string) {
		session := user.supportSession()
		user.do("POST "+session+"/prompt", `{"content":[{"type":"file","name":"long.txt","data":"`+file+`"}]}`).is(202)
		f.model.Next()
		return session + "/attachments/" + as[messages.MessagePage](user.do("GET "+session+"/messages", "").is(200)).Messages[0].Content[0].Attachment.AttachmentID
	}
	ann, bob := acme.user("ann"), acme.user("bob")
	anns, bobs := upload(ann), upload(bob)
	unread := make(chan *http.Response, 6)
	for range cap(unread) {
		go func() {
			response, _ := ann.open("GET "+anns, nil) //nolint:bodyclose // The test closes it once it has checked the others.
			unread <- response
		}()
	}
	first := <-unread
	bob.do("GET "+bobs, "").is(200)
	assert.Empty(t, unread, "her other downloads wait for the first")
	_ = first.Body.Close()
	for range cap(unread) - 1 {
		_ = (<-unread).Body.Close()
	}
}

func TestAUserInstructsOnlyTheAgentsOfTheirToken(t *testing.T) {
	f, acme := startForUsers(t, setup{})
	acme.do("PUT /v1/agents/billing", `{}`).is(200)
	ann := acme.user("ann")
	for _, settings := range []string{`"agent":"billing",`, ""} {
		session := "/v1/sessions/" + as[messages.Session](acme.do("POST /v1/sessions", `{`+settings+`"user":"ann","model":"held"}`).is(201)).ID
		acme.prompt(session, "first")
		f.model.Next()
		waits := as[messages.Accepted](acme.do("POST "+session+"/prompt", textBody("second")).is(202)).MessageID
		for line, body := range map[string]string{
			"POST S/prompt": textBody("hello"), "POST S/retry": "", "POST S/rewind": `{"messageId":"` + waits + `"}`,
			"POST S/questions/any": `{"text":"yes"}`, "PATCH S/inbox/" + waits: `{"text":"mine"}`,
		} {
			ann.do(strings.Replace(line, " S/", " "+session+"/", 1), body).refused(403, messages.RequestForbidden)
		}
		ann.do("GET "+session+"/messages", "").is(200)
		ann.do("DELETE "+session, "").is(204)
	}
}

func TestOneUserCannotFillTheTenantsMemory(t *testing.T) {
	f, acme := startForUsers(t, setup{})
	ann := acme.user("ann")
	session, long := ann.supportSession(), strings.Repeat("x", 1<<20)
	ann.prompt(session, "hello")
	f.model.Next()
	waits := session + "/inbox/" + as[messages.Accepted](ann.do("POST "+session+"/prompt", textBody("short")).is(202)).MessageID
	ann.prompt(session, long)
	assert.Contains(t, string(ann.do("POST "+session+"/prompt", textBody("more")).body), messages.InboxFull)
	assert.Contains(t, string(ann.do("PATCH "+waits, `{"text":"`+long+`"}`).body), messages.InboxFull)
	acme.prompt(session, "the tenant is not held to the user's limit")
	ann.do("POST "+session+"/cancel", `{"clearInbox":true}`).is(200)
	ann.prompt(session, "more")
}
