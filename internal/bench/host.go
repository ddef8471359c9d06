package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tmaxmax/go-sse"

	"troupe/client"
	"troupe/internal/store/badger/disk"
	"troupe/messages"
)

// maxRequests bounds the connections that prompts share, so that a session
// costs its host two files: its subscriber and its model call.
const maxRequests = 256

// spareConnections covers those, and the few that are about to close.
const spareConnections = 300

// MaxSessions returns how many sessions can stream at once under the limit on
// open files. A host gives half of them to its clients, who need some for prompts.
func MaxSessions() int { return fileLimit()/2 - spareConnections }

// hostConfig lifts the limits that would queue or refuse part of a load.
const hostConfig = `default_model = "bench"
[models.bench]
api = "openai"
base_url = %q
model = "bench"
images = true
context_window = 1_000_000
[limits]
max_model_calls = 1_000_000
max_live = 1_000_000
max_connections = 1_000_000
[sessions]
`

// Host is a process that speaks Troupe's HTTP API.
type Host struct {
	*Process
	// API is for requests that end soon.
	API *client.Client
	// System is the system prompt of the sessions that Open makes.
	System string
	// OnEvent, unless nil, sees each event of the sessions that Open makes from now on.
	OnEvent func(kind, data string)

	streams *client.Client
}

// StartHost runs "troupe serve", with its config in dir and its data in dir/data.
// Each setting is a further line of the config, which ends in its [sessions] table.
func StartHost(ctx context.Context, binary, dir, modelURL string, settings ...string) (*Host, error) {
	config, token := filepath.Join(dir, "troupe.toml"), rand.Text()
	text := fmt.Sprintf(hostConfig, modelURL) + strings.Join(settings, "\n")
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return nil, err
	}
	command := exec.Command(binary, "serve", "--data", filepath.Join(dir, "data"), "--listen", "127.0.0.1:0", "--config", config)
	// A made-up load has no place in the collector that the user's environment may name.
	command.Env = append(os.Environ(), "TROUPE_TOKEN="+token, "OTEL_SDK_DISABLED=true")
	process, err := Start(ctx, command)
	if err != nil {
		return nil, err
	}
	return NewHost(process, token), nil
}

// LogBytes returns the disk that the log takes of a host that was started in dir.
func LogBytes(dir string) int64 { return disk.Used(filepath.Join(dir, "data", "log")) }

// NewHost returns the host that a process is.
func NewHost(process *Process, token string) *Host {
	h := &Host{Process: process, API: client.New(process.URL, token), streams: client.New(process.URL, token)}
	h.API.HTTP.Transport.(*http.Transport).MaxConnsPerHost = maxRequests
	return h
}

// Open implements [Target].
func (h *Host) Open(ctx context.Context) (Session, error) {
	view, err := h.API.Create(ctx, messages.CreateRequest{System: h.System})
	if err != nil {
		return nil, err
	}
	// The client's own stream decodes every event, and would take CPU from the host.
	response, err := h.streams.Open(ctx, http.MethodGet, client.Path(view.ID, "events"), "text/event-stream", nil) //nolint:bodyclose // The session's Close does.
	if err != nil {
		return nil, err
	}
	s := &session{api: h.API, id: view.ID, events: response.Body, ended: make(chan error, 2)}
	go s.follow(h.OnEvent)
	return s, nil
}

type session struct {
	api    *client.Client
	id     string
	events io.ReadCloser
	// ended has room for a turn's end and the stream's.
	ended chan error
}

// maxEventBytes has room for the event that holds the longest system prompt.
const maxEventBytes = 8 << 20

var turnEnded = messages.TypeOf(&messages.TurnEnded{})

func (s *session) follow(observe func(kind, data string)) {
	for event, err := range sse.Read(s.events, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
		if err == nil && observe != nil {
			observe(event.Type, event.Data)
		}
		if err == nil && event.Type != turnEnded {
			continue
		}
		if err == nil {
			err = checkCompleted(event.Data)
		}
		if s.ended <- err; err != nil {
			return
		}
	}
	s.ended <- io.ErrUnexpectedEOF
}

func checkCompleted(event string) error {
	var end struct {
		Data messages.TurnEnded `json:"data"`
	}
	if err := messages.Unmarshal([]byte(event), &end); err != nil || end.Data.Reason == messages.EndCompleted {
		return err
	}
	return fmt.Errorf("a turn did not complete: %s", event)
}

func (s *session) Prompt(ctx context.Context, content []messages.Part) error {
	_, err := s.api.Prompt(ctx, s.id, messages.PromptRequest{Content: content})
	return err
}

func (s *session) Ended() <-chan error { return s.ended }

func (s *session) Close() { _ = s.events.Close() }
