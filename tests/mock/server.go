// Package mock is a strict model service for tests. It speaks Chat Completions,
// Anthropic's Messages and OpenAI's Responses on loopback. A request that a real
// service would refuse gets a 400 and fails the test. A client that goes away, at
// any moment, is not a fault.
//
// A test answers every call with a handler:
//
//	server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
//		call.Text("you said ", call.LastText())
//	}})
//	model := server.Model("main", mock.OpenAI)
//
// or, with no handler, one call at a time:
//
//	call := server.Next()
//	call.Text("let me look")
//	call.Tool("search", `{"for":"cats"}`)
//	call.Finish()
//	server.Next().Reply("found them")
//
// [Parse] and [Validate] apply the same rules without a server.
package mock

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
)

// API is a value of a model's api setting.
type API = string

// The APIs that the mock speaks.
const (
	OpenAI    API = provider.OpenAI
	Anthropic API = provider.Anthropic
	Responses API = provider.OpenAIResponses
)

// APIs lists them all.
var APIs = []API{OpenAI, Anthropic, Responses}

// patience bounds a test's wait for something that should come at once.
const patience = 30 * time.Second

// Options say how a server behaves. The zero value leaves each call to [Server.Next].
type Options struct {
	// Handler answers each call, on the call's own goroutine. A call that is still
	// open when it returns is finished.
	Handler func(*Call)
	// Probes says that the handler, or [Server.Next], also gets the host's probes of the model.
	// Otherwise the server answers them itself, and does not count them.
	Probes bool
	// Forget keeps no request, for load tests.
	Forget bool
	// Cache gives Anthropic's API its prompt cache, whose reads and writes replies then report.
	Cache bool
	// Key, if set, must come with each request; any other gets a 401.
	Key string
	// Dialect adds the rules and the habits of one service, by its profile's name:
	// "deepseek", "gemini", "kimi", "mistral", "ollama", "openrouter" or "llama.cpp".
	Dialect string
	// ExtraFields are top-level members to accept beside the API's own.
	ExtraFields []string

	// A request past one of these limits gets the API's refusal and reaches no
	// handler. The test does not fail, since a host can't know a limit beforehand.

	// ContextWindow bounds [Request.Tokens]. The dialect ollama does not refuse a
	// longer request, but reports that it read only a part.
	ContextWindow int
	MaxImages     int
	MaxBodyBytes  int
	// TextOnly refuses images: with a 400, or in the dialect llama.cpp a 500.
	TextOnly bool
	// BindThinking refuses Anthropic's thinking once anything before it has changed.
	BindThinking bool
}

// Server is a running mock.
type Server struct {
	// URL has no path. See [Server.BaseURL].
	URL string

	t       testing.TB
	options Options
	calls   chan *Call
	count   atomic.Int64
	// loaded is the name of the model that was called last.
	loaded atomic.Pointer[string]
	cache  cache

	mu       sync.Mutex
	requests []*Request
	refused  []*Request
}

// New starts a server that stops with the test.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, options: options, calls: make(chan *Call), cache: cache{entries: map[string]entry{}}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.route(OpenAI))
	mux.HandleFunc("POST /v1/messages", s.route(Anthropic))
	mux.HandleFunc("POST /v1/responses", s.route(Responses))
	if options.Dialect == "ollama" {
		mux.HandleFunc("GET /api/ps", s.listLoaded)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("mock: no API has %s %s", r.Method, r.URL.Path)
		http.NotFound(w, r)
	})
	running, stop := context.WithCancel(context.Background())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(running, cancel)()
		mux.ServeHTTP(w, r.WithContext(ctx))
	}))
	t.Cleanup(func() {
		stop()
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// BaseURL is the base_url of a model that speaks api.
func (s *Server) BaseURL(api API) string {
	if api == Anthropic {
		return s.URL
	}
	return s.URL + "/v1"
}

// Config describes a model of this server. The service knows it as name.
func (s *Server) Config(name string, api API) provider.Config {
	return provider.Config{API: api, BaseURL: s.BaseURL(api), Model: name, APIKey: s.options.Key, Profile: s.options.Dialect}
}

// Model returns the model that [Server.Config] describes.
func (s *Server) Model(name string, api API) registry.Model {
	s.t.Helper()
	model, err := provider.New(name, s.Config(name, api))
	if err != nil {
		s.t.Fatal(err)
	}
	return model
}

// TOML returns a config file's table for that model. More keys may be appended.
func (s *Server) TOML(name string, api API) string {
	return fmt.Sprintf("[models.%s]\napi = %q\nbase_url = %q\nmodel = %q\n", name, api, s.BaseURL(api), name)
}

// Next waits for the next call, and ends the test if none comes. A call whose
// client goes away before it is taken is skipped.
func (s *Server) Next() *Call {
	s.t.Helper()
	select {
	case call := <-s.calls:
		return call
	case <-time.After(patience):
		s.t.Fatalf("mock: no request came within %s", patience)
		return nil
	}
}

// Calls is what [Server.Next] receives from, for use in a select.
func (s *Server) Calls() <-chan *Call { return s.calls }

// Count is the number of requests that have passed every rule and limit.
func (s *Server) Count() int { return int(s.count.Load()) }

// Requests lists those requests in the order in which they came.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refused lists the valid requests that were past a limit.
func (s *Server) Refused() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refused)
}

func (s *Server) keep(list *[]*Request, request *Request) {
	if !s.options.Forget {
		s.mu.Lock()
		defer s.mu.Unlock()
		*list = append(*list, request)
	}
}

func (s *Server) route(api API) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
		if _, err := body.ReadFrom(r.Body); err != nil {
			return
		}
		if key := s.options.Key; key != "" && keyOf(api, r.Header) != key {
			refusal{status: http.StatusUnauthorized, message: "Incorrect API key provided: " + keyOf(api, r.Header)}.write(w, api)
			return
		}
		request, err := s.options.parse(api, r.Header, body.Bytes())
		if err != nil {
			s.t.Errorf("mock: a real service would refuse this %s request: %v\n%.2000s", api, err, body)
			refusal{status: http.StatusBadRequest, message: err.Error()}.write(w, api)
			return
		}
		if !s.options.Probes && request.LastText() == messages.ProbeText {
			call := newCall(r.Context(), s, w, request, 0)
			defer call.release()
			call.Reply("OK")
			return
		}
		if refusal := s.options.limit(request); refusal.status != 0 {
			s.keep(&s.refused, request)
			refusal.write(w, api)
			return
		}
		if request.prefixes != nil {
			request.Bill = s.cache.read(request.prefixes)
		}
		s.keep(&s.requests, request)
		s.loaded.Store(new(request.Model))
		s.answer(newCall(r.Context(), s, w, request, s.count.Add(1)))
	}
}

func keyOf(api API, header http.Header) string {
	if api == Anthropic {
		return header.Get("X-Api-Key")
	}
	var key string
	_, _ = fmt.Sscanf(header.Get("Authorization"), "Bearer %s", &key)
	return key
}

func (s *Server) answer(call *Call) {
	defer call.release()
	if s.options.Handler != nil {
		s.options.Handler(call)
		call.Finish()
		return
	}
	select {
	case s.calls <- call:
	case <-call.Closed():
	}
	select {
	case <-call.ended:
	case <-call.Closed():
	}
}
