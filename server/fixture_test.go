package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"image"
	"image/png"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tmaxmax/go-sse"
	"go.uber.org/goleak"

	"troupe"
	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
	"troupe/server/internal/gate"
	"troupe/tests/mock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds a wait for something that should come at once.
const patience = 30 * time.Second

var testAccounts = []Account{
	{Tenant: messages.Operator, Token: "operator-token"},
	{Tenant: "acme", Token: "acme-token"},
	{Tenant: "other", Token: "other-token"},
}

// fixture is a real host behind the API. Its default model is echo; each call to
// the model "held" waits for the test. It is also the operator's client.
type fixture struct {
	client
	host   *troupe.Host
	api    *Server
	server *httptest.Server
	model  *mock.Server
	log    *logBuffer
}

type setup struct {
	options troupe.Options
	config  Config
	model   mock.Options
	http2   bool
}

func start(t testing.TB, s setup) *fixture {
	t.Helper()
	f := &fixture{model: mock.New(t, s.model), log: &logBuffer{}}
	s.options.Dir, s.options.Log = t.TempDir(), zerolog.New(f.log)
	if _, timed := t.(*testing.B); timed {
		s.options.Log = zerolog.Nop()
	}
	s.options.Models = []registry.Model{provider.Echo(), f.model.Model("held", mock.OpenAI)}
	var err error
	f.host, err = troupe.Open(s.options)
	require.NoError(t, err)

	s.config.Log = s.options.Log
	s.config.Accounts, s.config.AllowShortTokens = testAccounts, true
	f.api, err = New(f.host, s.config)
	require.NoError(t, err)
	f.server = httptest.NewUnstartedServer(nil)
	f.server.Config, f.server.Listener = f.api.HTTPServer(nil), f.api.Limit(f.server.Listener)
	if f.server.EnableHTTP2 = s.http2; s.http2 {
		f.server.StartTLS()
	} else {
		f.server.Start()
	}
	if _, timed := t.(*testing.B); !timed {
		f.server.Client().Timeout = patience
	}
	t.Cleanup(func() {
		f.closeHost()
		f.server.CloseClientConnections()
		f.server.Close()
	})
	f.client = client{t: t, f: f}.as("operator-token")
	return f
}

func (f *fixture) closeHost() {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	assert.NoError(f.t, f.host.Close(now))
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// client sends its headers with each request.
type client struct {
	t       testing.TB
	f       *fixture
	headers http.Header
}

// with returns a client with one more header or, for an empty value, one less.
func (c client) with(name, value string) client {
	if c.headers = c.headers.Clone(); c.headers == nil {
		c.headers = http.Header{}
	}
	if c.headers.Set(name, value); value == "" {
		c.headers.Del(name)
	}
	return c
}

func (c client) as(token string) client { return c.with("Authorization", "Bearer "+token) }

func (c client) anonymous() client { return c.with("Authorization", "") }

// open sends a request such as "GET /v1/models", and leaves the answer unread.
func (c client) open(line string, body io.Reader) (*http.Response, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, c.f.server.URL+path, body)
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = c.headers.Clone(), cmp.Or(c.headers.Get("Host"), request.Host)
	return c.f.server.Client().Do(request)
}

type result struct {
	t      testing.TB
	status int
	header http.Header
	body   []byte
}

func (c client) do(line, body string) result {
	c.t.Helper()
	return c.send(line, strings.NewReader(body))
}

// send also holds the answer to the API's description. Any goroutine may call it.
func (c client) send(line string, body io.Reader) result {
	c.t.Helper()
	response, err := c.open(line, body)
	if !assert.NoError(c.t, err) {
		return result{t: c.t}
	}
	defer response.Body.Close()
	r := readResult(c.t, response)
	c.f.checkDescribed(response.Request, r)
	return r
}

func readResult(t testing.TB, response *http.Response) result {
	t.Helper()
	text, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	return result{t, response.StatusCode, response.Header, text}
}

func (f *fixture) operations() iter.Seq[*huma.Operation] {
	return func(yield func(*huma.Operation) bool) {
		for _, item := range f.api.gate.API.OpenAPI().Paths {
			for _, operation := range []*huma.Operation{item.Get, item.Post, item.Patch, item.Delete} {
				if operation != nil && !yield(operation) {
					return
				}
			}
		}
	}
}

func (r result) is(status int) result {
	r.t.Helper()
	require.Equal(r.t, status, r.status, "%.500s", r.body)
	return r
}

// refused requires a problem document, and returns it.
func (r result) refused(status int, code messages.Code) gate.Problem {
	r.t.Helper()
	p := as[gate.Problem](r.is(status))
	require.Equal(r.t, gate.ProblemType, r.header.Get("Content-Type"))
	require.Equal(r.t, code, p.Code, p.Detail)
	require.Equal(r.t, status, p.Status)
	require.Less(r.t, len(r.body), 600)
	require.Equal(r.t, status == 429 || status == 503 || status == 507, r.header.Get("Retry-After") != "")
	return p
}

func as[T any](r result) (value T) {
	r.t.Helper()
	require.NoError(r.t, messages.Unmarshal(r.body, &value), "%.500s", r.body)
	return value
}

// session creates one, and returns its path.
func (c client) session(model string) string {
	c.t.Helper()
	return "/v1/sessions/" + as[messages.Session](c.do("POST /v1/sessions", `{"model":"`+model+`"}`).is(201)).ID
}

func (c client) prompt(session, text string) messages.Accepted {
	c.t.Helper()
	return as[messages.Accepted](c.do("POST "+session+"/prompt", textBody(text)).is(202))
}

func (c client) ask(session, body string) messages.Answer {
	c.t.Helper()
	return as[messages.Answer](c.do("POST "+session+"/prompt?wait=true", body).is(200))
}

func textBody(text string) string { return `{"content":[{"type":"text","text":"` + text + `"}]}` }

func imageBody(data string) string { return `{"content":[{"type":"image","data":"` + data + `"}]}` }

var picture = func() []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 3, 2)))
	return file.Bytes()
}()

var pictureData = base64.StdEncoding.EncodeToString(picture)

// events is an open stream.
type events struct {
	t    testing.TB
	body io.ReadCloser
	pull func() (sse.Event, error, bool)
}

func (c client) stream(path string) *events {
	c.t.Helper()
	response, err := c.with("Accept", gate.StreamType).open("GET "+path, nil)
	require.NoError(c.t, err)
	require.Equal(c.t, 200, response.StatusCode)
	require.Equal(c.t, gate.StreamType, response.Header.Get("Content-Type"))
	pull, stop := iter.Pull2(sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: 8 << 20}))
	c.t.Cleanup(func() {
		_ = response.Body.Close()
		stop()
	})
	return &events{c.t, response.Body, pull}
}

func (e *events) next() sse.Event {
	e.t.Helper()
	event, err, open := e.pull()
	require.NoError(e.t, err)
	require.True(e.t, open, "the stream ended")
	return event
}

func (e *events) until(eventType string) sse.Event {
	e.t.Helper()
	for {
		if event := e.next(); event.Type == eventType {
			return event
		}
	}
}

// ends requires that the server closes the stream.
func (e *events) ends() {
	e.t.Helper()
	for _, err, open := e.pull(); open; _, err, open = e.pull() {
		require.NoError(e.t, err)
	}
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}
