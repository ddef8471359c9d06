package mcp

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// graceTimeout is what a process gets to end by itself, and again after SIGTERM.
	graceTimeout = time.Second
	maxWordBytes = 4 << 10
)

// basics are the variables that a program needs in order to run at all.
var basics = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL",
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "TEMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

func environment(own map[string]string) []string {
	// A nil list would hand the process the host's whole environment.
	env := []string{}
	for _, name := range basics {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	return env
}

// process carries a session over a child's stdin and stdout.
type process struct {
	stdin, stdout *os.File
	stderr        words
	family        *family
	exited        chan struct{}
	lose          func(error)
	writeTimeout  time.Duration
}

func startProcess(config Config, lose func(error)) (*process, error) {
	p := &process{exited: make(chan struct{}), lose: lose, writeTimeout: config.Timeout}
	// These pipes are not the command's own, which Wait would close before they are read.
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	p.stdin, p.stdout = stdin, stdout

	command := exec.Command(config.Command[0], config.Command[1:]...)
	command.Dir, command.Env = config.Dir, environment(config.Env)
	command.Stdin, command.Stdout, command.Stderr = theirIn, theirOut, &p.stderr
	command.WaitDelay = graceTimeout
	err := errors.Join(inErr, outErr)
	if err == nil {
		p.family, err = startFamily(command)
	}
	if err != nil {
		p.interrupt()
		return nil, err
	}
	go func() {
		_ = command.Wait()
		close(p.exited)
		// What it wrote is still read, but a child that it left can't hold the link open.
		_ = p.stdout.SetReadDeadline(time.Now().Add(graceTimeout))
	}()
	return p, nil
}

func (p *process) transport() sdk.Transport { return p }

// Connect implements [sdk.Transport].
func (p *process) Connect(ctx context.Context) (sdk.Connection, error) {
	connection, err := (&sdk.IOTransport{Reader: p.stdout, Writer: p, MaxLineLength: maxMessageBytes}).Connect(ctx)
	return watched{connection, p.lose}, err
}

// watched loses its link before the calls under way learn of a failed read, so
// that a call which follows theirs can't be sent to the same process.
type watched struct {
	sdk.Connection
	lose func(error)
}

func (w watched) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := w.Connection.Read(ctx)
	if err != nil {
		w.lose(ended(err))
	}
	return message, err
}

// Write fails, and so has the process replaced, if that stops reading.
func (p *process) Write(data []byte) (int, error) {
	_ = p.stdin.SetWriteDeadline(time.Now().Add(p.writeTimeout))
	n, err := p.stdin.Write(data)
	if err != nil {
		p.lose(errors.New("its process has ended or does not read"))
	}
	return n, err
}

// Close closes stdin, which is how the protocol asks a server to end.
func (p *process) Close() error { return p.stdin.Close() }

func (p *process) interrupt() {
	_ = p.stdin.Close()
	_ = p.stdout.Close()
}

func (p *process) close() string {
	p.interrupt()
	for _, insist := range []func(){p.family.terminate, p.family.kill} {
		select {
		case <-p.exited:
		case <-time.After(graceTimeout):
		}
		insist()
	}
	<-p.exited
	return strings.TrimSpace(string(p.stderr))
}

// words keeps the start of what a process writes to stderr. It is shown only if
// the process fails to start: later it may quote a call's arguments.
type words []byte

func (w *words) Write(data []byte) (int, error) {
	*w = append(*w, data[:min(len(data), maxWordBytes-len(*w))]...)
	return len(data), nil
}
