package decode

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// memoryInterval is short enough that a decoder can't go far past its memory unseen.
const memoryInterval = 20 * time.Millisecond

// inherited is the part of the environment that a binary may need in order to start. The
// rest, with the host's keys, stays behind.
var inherited = []string{"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "GOCOVERDIR"}

// child is the host's side of a decoder's process. It takes one request at a time.
type child struct {
	decoder string
	command *exec.Cmd
	in      io.Writer
	out     *bufio.Reader
	stderr  firstLine
	// unconfined says why the system refused the child its filter, or is empty.
	unconfined string
	// stop ends the process and waits for it. It may be called more than once.
	stop func()
	// idle runs while the child waits in the pool.
	idle *time.Timer
}

func startChild(ctx context.Context, decoder string) (*child, error) {
	command, err := ownBinary()
	if err != nil {
		return nil, err
	}
	c := &child{decoder: decoder, command: command}
	command.Args = []string{"troupe-decoder", decoder}
	command.Env, command.Stderr = environment(decoder), &c.stderr
	c.in, err = command.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.stop, err = launch(command)
	if err != nil {
		return nil, err
	}
	c.out = bufio.NewReader(out)
	defer context.AfterFunc(ctx, c.stop)()
	for ready := false; !ready; {
		line, err := c.out.ReadString('\n')
		if err != nil {
			return nil, c.obituary()
		}
		_, c.unconfined, ready = strings.Cut(strings.TrimSpace(line), greeting)
	}
	return c, nil
}

// launch starts a process from a thread that lasts until stop. Linux kills the child when
// that thread ends, and any other goroutine of the program could lock it and so end it.
func launch(command *exec.Cmd) (stop func(), _ error) {
	// What the program's init functions start in the child may keep its standard error open.
	command.WaitDelay = time.Second
	started, stopped := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			<-stopped
		}
	}()
	return sync.OnceFunc(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		close(stopped)
	}), <-started
}

func environment(decoder string) []string {
	variables := []string{decoderVariable + "=" + decoder}
	if cache, err := os.UserCacheDir(); err == nil {
		variables = append(variables, cacheVariable+"="+filepath.Join(cache, "troupe", decoder))
	}
	for _, name := range inherited {
		if value, found := os.LookupEnv(name); found {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}

// errGone is for a child that ended before it had taken a request, and so not because of it.
var errGone = errors.New("the decoder has gone")

// exchange sends a request and waits for the response. After an error the child has stopped.
func (c *child) exchange(ctx context.Context, request *Request) (response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	keep := context.AfterFunc(ctx, c.stop)
	go c.watchMemory(ctx, request.MaxMemory, cancel)

	var answer response
	sent := writeRequest(c.in, request)
	received := sent
	if sent == nil {
		received = gob.NewDecoder(c.out).Decode(&answer)
	}
	switch {
	case !keep():
		c.stop()
		return answer, context.Cause(ctx)
	case sent != nil:
		return answer, fmt.Errorf("%w: %w", errGone, c.obituary())
	case received != nil:
		return answer, fmt.Errorf("%w: %w", ErrCrashed, c.obituary())
	}
	return answer, nil
}

// watchMemory goes by the resident size. The system's limits count address space, of
// which Go and WebAssembly reserve far more than they use.
func (c *child) watchMemory(ctx context.Context, limit int64, cancel context.CancelCauseFunc) {
	watched := process.Process{Pid: int32(c.command.Process.Pid)}
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if memory, err := watched.MemoryInfoWithContext(ctx); err == nil && int64(memory.RSS) > limit {
			cancel(ErrMemory)
		}
	}
}

// obituary stops the child, and says how it ended.
func (c *child) obituary() error {
	c.stop()
	return fmt.Errorf("%s: %s %q", c.decoder, c.command.ProcessState, c.stderr.text)
}

// firstLine keeps the line with which a panic or a fatal error begins, or else the first.
type firstLine struct{ text []byte }

func (f *firstLine) Write(p []byte) (int, error) {
	const longest = 200
	if f.text == nil || bytes.HasPrefix(p, []byte("panic:")) || bytes.HasPrefix(p, []byte("fatal error:")) {
		line, _, _ := bytes.Cut(p[:min(len(p), longest)], []byte("\n"))
		f.text = bytes.Clone(line)
	}
	return len(p), nil
}
