package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func init() {
	if os.Getenv(decoderVariable) != "" {
		fmt.Print("what another init function prints")
	}
	Register(Decoder{Name: "test", Decode: obey})
}

// obey is a decoder that does what the file says.
func obey(request *Request) (*Result, error) {
	var err error
	switch order, argument, _ := strings.Cut(string(request.Data), " "); order {
	case "crash":
		panic("as told")
	case "spin":
		for {
			runtime.Gosched()
		}
	case "grow":
		var kept [][]byte
		for range 4 * request.MaxMemory >> 20 {
			kept = append(kept, bytes.Repeat([]byte{1}, 1<<20))
		}
		time.Sleep(time.Hour)
		runtime.KeepAlive(kept)
	case "litter":
		runtime.KeepAlive(make([]byte, keptMemory+16<<20))
	case "open":
		_, err = os.ReadFile(argument)
	case "dial":
		_, err = net.Dial("tcp", argument)
	case "env":
		err = errors.New("[" + os.Getenv(argument) + "]")
	}
	return &Result{Text: []byte(strconv.Itoa(os.Getpid()))}, err
}

func newPool(t *testing.T) *Pool {
	p := NewPool(1, time.Minute, time.Hour, zerolog.Nop())
	t.Cleanup(p.Close)
	return p
}

func order(ctx context.Context, p *Pool, text string) (pid int, _ error) {
	result, err := p.Decode(ctx, "test", &Request{Data: []byte(text), MaxMemory: 200 << 20})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(result.Text))
}

func ends(t *testing.T, pid int) {
	t.Helper()
	require.Eventually(t, func() bool {
		exists, err := process.PidExists(int32(pid))
		return err == nil && !exists
	}, time.Minute, time.Millisecond)
}

func TestAFileThatEndsItsDecoderCostsOneRequest(t *testing.T) {
	for text, want := range map[string]error{"crash": ErrCrashed, "grow": ErrMemory, "spin": ErrTime} {
		p := newPool(t)
		first, err := order(t.Context(), p, "")
		require.NoError(t, err)
		if text == "spin" {
			p.timeout = 50 * time.Millisecond
		}
		_, err = order(t.Context(), p, text)
		require.ErrorIs(t, err, want)
		ends(t, first)
		p.timeout = time.Minute
		_, err = order(t.Context(), p, "")
		require.NoError(t, err)
	}
}

func TestADecoderIsKeptUntilItIsIdle(t *testing.T) {
	p := newPool(t)
	first, err := order(t.Context(), p, "")
	require.NoError(t, err)
	p.idleTime = time.Millisecond
	second, err := order(t.Context(), p, "")
	require.NoError(t, err)
	assert.Equal(t, first, second)
	ends(t, second)
}

func TestADecoderThatHasGrownIsNotKept(t *testing.T) {
	pid, err := order(t.Context(), newPool(t), "litter")
	require.NoError(t, err)
	ends(t, pid)
}

func TestADecoderThatDiedWhileIdleCostsNoRequest(t *testing.T) {
	p := newPool(t)
	_, err := order(t.Context(), p, "")
	require.NoError(t, err)
	require.NoError(t, p.idle[0].command.Process.Kill())
	_, err = p.idle[0].command.Process.Wait()
	require.NoError(t, err)
	_, err = order(t.Context(), p, "")
	require.NoError(t, err)
}

func TestADecoderStopsWithItsCaller(t *testing.T) {
	p := newPool(t)
	pid, err := order(t.Context(), p, "")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = order(ctx, p, "spin")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	ends(t, pid)
}

func TestADecoderGetsNoKeyFileOrSocket(t *testing.T) {
	t.Setenv("A_KEY", "secret")
	p := newPool(t)
	_, err := order(t.Context(), p, "env A_KEY")
	assert.Equal(t, Damage("[]"), err)
	if runtime.GOOS != "linux" {
		t.Skip("only Linux confines the process")
	}
	path := t.TempDir() + "/f"
	require.NoError(t, os.WriteFile(path, nil, 0o644))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	for _, text := range []string{"open " + path, "dial " + listener.Addr().String()} {
		_, err = order(t.Context(), p, text)
		assert.ErrorContains(t, err, "operation not permitted")
	}
}
