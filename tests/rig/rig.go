// Package rig gives tests a host in their own process, on a store that can be made to fail.
package rig

import (
	"context"
	"encoding/base64"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/internal/store/badger"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
	"troupe/tests/mock"
)

// Rig is a host whose store can be made to fail, with one session.
type Rig struct {
	*troupe.Host
	T       *testing.T
	Ctx     context.Context
	Options troupe.Options
	Store   *FaultyStore
	// ID is the session that the methods act on.
	ID string
}

// New gives the host one model, "main", on server.
func New(t *testing.T, server *mock.Server, options troupe.Options) *Rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	options.Dir = t.TempDir()
	options.Limits.RetryDelay = time.Millisecond
	if server != nil {
		options.Models = append([]registry.Model{server.Model("main", mock.OpenAI)}, options.Models...)
	}
	r := &Rig{T: t, Ctx: ctx, Options: options}
	r.Start()
	t.Cleanup(r.Halt)
	r.ID = r.NewSession()
	return r
}

// Start opens the host on its folder.
func (r *Rig) Start() {
	options := r.Options
	options.Backend = &troupe.Backend{OpenStore: func(_ zerolog.Logger, m *metrics.Metrics) (store.Store, error) {
		db, err := badger.Open(badger.Config{Dir: options.Dir, Metrics: m})
		r.Store = &FaultyStore{Store: db}
		return r.Store, err
	}}
	var err error
	r.Host, err = troupe.Open(options)
	require.NoError(r.T, err)
}

// Halt closes the host without waiting for anything under way.
func (r *Rig) Halt() {
	ended, cancel := context.WithCancel(r.Ctx)
	cancel()
	require.NoError(r.T, r.Close(ended))
}

// Restart halts the host and starts it again.
func (r *Rig) Restart() {
	r.Halt()
	r.Start()
}

// NewSession creates a further session, and returns its id.
func (r *Rig) NewSession() string {
	r.T.Helper()
	view, err := r.Create(r.Ctx, messages.CreateRequest{})
	require.NoError(r.T, err)
	return view.ID
}

// Send prompts the session.
func (r *Rig) Send(content ...messages.Part) messages.Accepted {
	r.T.Helper()
	accepted, err := r.Prompt(r.Ctx, r.ID, messages.PromptRequest{Content: content})
	require.NoError(r.T, err)
	return accepted
}

// Wait returns the answer to a message.
func (r *Rig) Wait(accepted messages.Accepted) messages.Answer {
	r.T.Helper()
	answer, err := r.Await(r.Ctx, r.ID, accepted)
	require.NoError(r.T, err)
	return answer
}

// View returns the session.
func (r *Rig) View() messages.Session {
	r.T.Helper()
	view, err := r.Get(r.Ctx, r.ID)
	require.NoError(r.T, err)
	return view
}

// Logged returns the data of a session's events of one type.
func Logged[P messages.Payload](r *Rig, id string) []P {
	r.T.Helper()
	var found []P
	for after, more := uint64(0), true; more; {
		records, further, err := r.Events(r.Ctx, id, messages.EventsRequest{After: after})
		require.NoError(r.T, err)
		for _, record := range records {
			event, err := record.Event()
			require.NoError(r.T, err)
			if data, ok := event.Data.(P); ok {
				found = append(found, data)
			}
		}
		after, more = after+uint64(len(records)), further
	}
	return found
}

// First waits for the first event of a type in the rig's session.
func First[P messages.Payload](r *Rig) (data P) {
	r.T.Helper()
	for event, err := range r.Follow(r.Ctx, r.ID, 0) {
		require.NoError(r.T, err)
		if data, ok := event.Data.(P); ok {
			return data
		}
	}
	return data
}

// TextPart returns text as a part.
func TextPart(text string) messages.Part { return messages.Part{Type: messages.BlockText, Text: text} }

// ImagePart returns a PNG file as a part.
func ImagePart(data []byte) messages.Part {
	return messages.Upload{MediaType: "image/png", Data: base64.StdEncoding.EncodeToString(data)}.Part()
}

// Echoing returns a model server that answers "re: " and the last text.
func Echoing(t *testing.T) *mock.Server {
	return mock.New(t, mock.Options{Handler: func(call *mock.Call) { call.Text("re: ", call.LastText()) }})
}

// ProviderFunc is a model without a server, for tests of volume.
type ProviderFunc func(context.Context, *messages.ModelRequest, func(messages.Delta)) (messages.ModelReply, error)

// Stream implements [registry.Provider].
func (f ProviderFunc) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	return f(ctx, request, delta)
}

// InstantModel answers "ok" at once.
func InstantModel(window int) registry.Model {
	return registry.Model{
		ModelInfo: messages.ModelInfo{Name: "instant", ContextWindow: window},
		Provider: ProviderFunc(func(context.Context, *messages.ModelRequest, func(messages.Delta)) (messages.ModelReply, error) {
			return messages.ModelReply{Content: []messages.Block{messages.Text("ok")}}, nil
		}),
	}
}
