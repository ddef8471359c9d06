package attachment

import (
	"bytes"
	"context"
	"image"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"troupe/attachment/imagetest"
	"troupe/internal/store"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// objects is a store in which nothing is cited, and whose calls can be failed or held.
type objects struct {
	// before, if set, runs at the start of each call, with the method's name.
	before func(ctx context.Context, method string) error

	mu    sync.Mutex
	data  map[string][]byte
	putAt map[string]time.Time
	puts  []string
}

func newObjects() *objects {
	return &objects{data: map[string][]byte{}, putAt: map[string]time.Time{}}
}

func (o *objects) call(ctx context.Context, method string, do func() error) error {
	if o.before != nil {
		if err := o.before(ctx, method); err != nil {
			return err
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return do()
}

func (o *objects) PutObject(ctx context.Context, id string, data []byte) error {
	return o.call(ctx, "PutObject", func() error {
		o.data[id], o.putAt[id], o.puts = data, time.Now(), append(o.puts, id)
		return nil
	})
}

func (o *objects) Object(ctx context.Context, id string) (data []byte, err error) {
	err = o.call(ctx, "Object", func() error {
		if data = bytes.Clone(o.data[id]); data == nil {
			return store.ErrNotFound
		}
		return nil
	})
	return data, err
}

func (o *objects) Collect(ctx context.Context, cutoff time.Time, keep func(string) bool) (removed int, err error) {
	err = o.call(ctx, "Collect", func() error {
		for id := range o.data {
			if o.putAt[id].Before(cutoff) && !keep(id) {
				delete(o.data, id)
				removed++
			}
		}
		return nil
	})
	return removed, err
}

func (o *objects) written() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.puts)
}

// start fills in what config leaves out, and closes the service with the test.
func start(t testing.TB, config Config) *Service {
	t.Helper()
	if config.Objects == nil {
		config.Objects = newObjects()
	}
	config.Metrics = metrics.New()
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	s, err := New(system.Root, config)
	require.NoError(t, err)
	t.Cleanup(system.Shutdown)
	t.Cleanup(s.Close)
	return s
}

func smallFiles(count int) []File {
	files := make([]File, count)
	for i := range files {
		files[i].Data = imagetest.SmallPNG(i)
	}
	return files
}

func assertRefusal(t testing.TB, err error, code messages.Code, reason messages.Reason) messages.Error {
	t.Helper()
	var refusal *messages.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, code, refusal.Code, refusal.Message)
	assert.Equal(t, reason, refusal.Reason, refusal.Message)
	return *refusal
}

func readFile(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

func pixelsOf(t testing.TB, data []byte) image.Image {
	t.Helper()
	m, _, err := image.Decode(bytes.NewReader(data))
	require.NoError(t, err)
	return m
}

// sharp returns a command of tests/node/sharp.mjs.
func sharp(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	testenv.NodeModule(t, "sharp")
	cmd := exec.Command(testenv.Program(t, "node"), append([]string{filepath.Join(testenv.NodeDir(), "sharp.mjs")}, args...)...)
	cmd.Stderr = os.Stderr
	return cmd
}
