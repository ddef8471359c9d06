package link

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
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

// process is the stdio transport: a child's stdin and stdout.
type process struct {
	link          *Link
	stdin, stdout *os.File
	stderr        words
	family        *family
	exited        chan struct{}
	// writing is held for each write. Unlike a mutex, it can be given up on.
	writing      chan struct{}
	writeTimeout time.Duration
}

// openProcess begins with initialize, because older servers exit or fall silent at
// any other first request. A server that has dropped initialize refuses it and goes on.
func (l *Link) openProcess(target Target) error {
	p, err := startProcess(l, target)
	if err != nil {
		return err
	}
	l.transport = p
	context.AfterFunc(l.alive, p.interrupt)
	go p.read()
	err = l.initialize()
	if _, refused := errors.AsType[*rpcError](err); refused && l.discover(l.alive) == nil {
		return nil
	}
	return err
}

func startProcess(l *Link, target Target) (*process, error) {
	p := &process{link: l, exited: make(chan struct{}), writing: make(chan struct{}, 1), writeTimeout: target.WriteTimeout}
	// These pipes are not the command's own, which Wait would close before they are read.
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	p.stdin, p.stdout = stdin, stdout

	command := exec.Command(target.Command[0], target.Command[1:]...)
	command.Dir, command.Env = target.Dir, environment(target.Env)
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

func (p *process) read() {
	lines := bufio.NewReaderSize(p.stdout, 64<<10)
	for {
		line, err := readLine(lines)
		p.link.receive(line)
		if err != nil {
			p.link.lose(errors.New("its process has ended"))
			return
		}
	}
}

// send loses the link, and so has the process replaced, if that stops reading.
func (p *process) send(ctx context.Context, message *outgoing) error {
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	_ = p.stdin.SetWriteDeadline(time.Now().Add(p.writeTimeout))
	n, err := p.stdin.Write(append(message.text, '\n'))
	if err == nil {
		return nil
	}
	p.link.lose(errors.New("its process has ended or does not read"))
	if n < len(message.text) {
		return fmt.Errorf("%w: %w", ErrNotRun, p.link.Err())
	}
	return fmt.Errorf("%w: %w", ErrCutOff, p.link.Err())
}

// interrupt frees any read or write that is blocked. Closing stdin is also how the
// protocol asks a server to end.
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
