package troupe

import (
	"context"
	"encoding/base64"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"troupe/internal/store"
	"troupe/internal/store/badger"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
	"troupe/tests/mock"
)

// Every test closes its hosts, so nothing that a host started may be left.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a host whose store can be made to fail, with one session.
type rig struct {
	*Host
	t       *testing.T
	ctx     context.Context
	options Options
	store   *faultyStore
	id      string
}

// newRig gives the host one model, "main", on server.
func newRig(t *testing.T, server *mock.Server, options Options) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	options.Dir = t.TempDir()
	options.Limits.RetryDelay = time.Millisecond
	if server != nil {
		options.Models = append([]registry.Model{server.Model("main", mock.OpenAI)}, options.Models...)
	}
	r := &rig{t: t, ctx: ctx, options: options}
	r.open()
	t.Cleanup(r.halt)
	r.id = r.create()
	return r
}

func (r *rig) open() {
	options := r.options
	options.Backend = &Backend{OpenStore: func(_ zerolog.Logger, m *metrics.Metrics) (store.Store, error) {
		db, err := badger.Open(badger.Config{Dir: options.Dir, Metrics: m})
		r.store = &faultyStore{Store: db}
		return r.store, err
	}}
	var err error
	r.Host, err = Open(options)
	require.NoError(r.t, err)
}

// halt closes the host without waiting for anything under way.
func (r *rig) halt() {
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	require.NoError(r.t, r.Close(ended))
}

func (r *rig) restart() {
	r.halt()
	r.open()
}

func (r *rig) create() string {
	r.t.Helper()
	view, err := r.Create(r.ctx, messages.CreateRequest{})
	require.NoError(r.t, err)
	return view.ID
}

func (r *rig) send(content ...messages.Part) messages.Accepted {
	r.t.Helper()
	accepted, err := r.Prompt(r.ctx, r.id, messages.PromptRequest{Content: content})
	require.NoError(r.t, err)
	return accepted
}

func (r *rig) await(accepted messages.Accepted) messages.Answer {
	r.t.Helper()
	answer, err := r.Await(r.ctx, r.id, accepted)
	require.NoError(r.t, err)
	return answer
}

func (r *rig) view() messages.Session {
	r.t.Helper()
	view, err := r.Get(r.ctx, r.id)
	require.NoError(r.t, err)
	return view
}

// logged returns the data of a session's events of one type.
func logged[P messages.Payload](r *rig, id string) []P {
	r.t.Helper()
	var found []P
	for after, more := uint64(0), true; more; {
		records, further, err := r.Events(r.ctx, id, messages.EventsRequest{After: after})
		require.NoError(r.t, err)
		for _, record := range records {
			event, err := record.Event()
			require.NoError(r.t, err)
			if data, ok := event.Data.(P); ok {
				found = append(found, data)
			}
		}
		after, more = after+uint64(len(records)), further
	}
	return found
}

// first waits for the first event of a type in the rig's session.
func first[P messages.Payload](r *rig) (data P) {
	r.t.Helper()
	for event, err := range r.Follow(r.ctx, r.id, 0) {
		require.NoError(r.t, err)
		if data, ok := event.Data.(P); ok {
			return data
		}
	}
	return data
}

func textPart(text string) messages.Part { return messages.Part{Type: messages.BlockText, Text: text} }

func imagePart(data []byte) messages.Part {
	return messages.Upload{MediaType: "image/png", Data: base64.StdEncoding.EncodeToString(data)}.Part()
}

func echoing(t *testing.T) *mock.Server {
	return mock.New(t, mock.Options{Handler: func(call *mock.Call) { call.Text("re: ", call.LastText()) }})
}

// hook is a function that a test can set while the host runs.
type hook[F any] struct{ atomic.Pointer[F] }

func (h *hook[F]) set(f F) { h.Store(&f) }

func (h *hook[F]) clear() { h.Store(nil) }

// faultyStore lets a test fail, hold up or damage what the store does.
type faultyStore struct {
	store.Store
	// onAppend runs on the session's actor, and commits by calling next.
	onAppend hook[func(c store.Commit, done func(int64, error), next func(func(int64, error)))]
	onPut    hook[func(ctx context.Context) error]
	onStage  hook[func(after uint64) error]
	onHead   hook[func(key messages.Key) error]
	onObject hook[func(data []byte)]
	onDelete hook[func()]
	// eventsRead counts the events that have been read back.
	eventsRead atomic.Int64
}

func (s *faultyStore) Append(c store.Commit, done func(int64, error)) {
	next := func(done func(int64, error)) { s.Store.Append(c, done) }
	if f := s.onAppend.Load(); f != nil {
		(*f)(c, done, next)
		return
	}
	next(done)
}

func (s *faultyStore) PutObject(ctx context.Context, id string, data []byte) error {
	if f := s.onPut.Load(); f != nil {
		if err := (*f)(ctx); err != nil {
			return err
		}
	}
	return s.Store.PutObject(ctx, id, data)
}

func (s *faultyStore) Stage(ctx context.Context, key messages.Key, after uint64, events []messages.Record, cited []store.Citation) error {
	err := s.Store.Stage(ctx, key, after, events, cited)
	if f := s.onStage.Load(); f != nil && err == nil {
		return (*f)(after)
	}
	return err
}

func (s *faultyStore) Head(ctx context.Context, key messages.Key) (store.Head, error) {
	if f := s.onHead.Load(); f != nil {
		if err := (*f)(key); err != nil {
			return store.Head{}, err
		}
	}
	return s.Store.Head(ctx, key)
}

func (s *faultyStore) Object(ctx context.Context, id string) ([]byte, error) {
	data, err := s.Store.Object(ctx, id)
	if f := s.onObject.Load(); f != nil && err == nil {
		(*f)(data)
	}
	return data, err
}

func (s *faultyStore) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) ([]string, error) {
	if f := s.onDelete.Load(); f != nil {
		(*f)()
	}
	return s.Store.Delete(ctx, key, unchanged...)
}

func (s *faultyStore) Events(ctx context.Context, key messages.Key, after, through uint64, maxBytes int) ([]messages.Record, error) {
	records, err := s.Store.Events(ctx, key, after, through, maxBytes)
	s.eventsRead.Add(int64(len(records)))
	return records, err
}

// providerFunc is a model without a server, for tests of volume.
type providerFunc func(context.Context, *messages.ModelRequest, func(messages.Delta)) (messages.ModelReply, error)

func (f providerFunc) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	return f(ctx, request, delta)
}

func instantModel(window int) registry.Model {
	return registry.Model{
		ModelInfo: messages.ModelInfo{Name: "instant", ContextWindow: window},
		Provider: providerFunc(func(context.Context, *messages.ModelRequest, func(messages.Delta)) (messages.ModelReply, error) {
			return messages.ModelReply{Content: []messages.Block{messages.Text("ok")}}, nil
		}),
	}
}
