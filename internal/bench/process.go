package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"time"
)

const (
	// startTimeout bounds the wait for a server to listen, and stopTimeout that for it to exit.
	startTimeout = time.Minute
	stopTimeout  = 20 * time.Second
	// maxOutput is how much of a server's last output is kept to explain a failure.
	maxOutput = 4 << 10
)

// Process is a server that listens on loopback.
type Process struct {
	// URL has no path.
	URL string

	process *os.Process
	exited  chan struct{}
	output  output
}

// Usage is what a process has used so far. Memory is in bytes.
type Usage struct {
	CPU time.Duration
	// Resident counts mapped files too, and Private does not. Peak is the most
	// that was ever resident. Only Linux tells the three apart.
	Resident, Private, Peak uint64
}

// Start runs a server, and returns once that has printed its URL.
func Start(ctx context.Context, command *exec.Cmd) (*Process, error) {
	p := &Process{exited: make(chan struct{}), output: output{url: make(chan string, 1)}}
	command.Stdout, command.Stderr, command.WaitDelay = &p.output, &p.output, time.Second
	if err := command.Start(); err != nil {
		return nil, err
	}
	p.process = command.Process
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	select {
	case p.URL = <-p.output.url:
		return p, nil
	case <-ctx.Done():
		p.Stop()
		return nil, context.Cause(ctx)
	case <-p.exited:
	case <-time.After(startTimeout):
		p.Stop()
	}
	return nil, fmt.Errorf("the host did not start; it printed:\n%s", p.Output())
}

// Usage measures the process.
func (p *Process) Usage() (Usage, error) {
	usage, err := usageOf(p.process.Pid)
	if err != nil {
		return usage, fmt.Errorf("measuring the host: %w", err)
	}
	return usage, nil
}

// Output returns the end of what the process has printed.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return string(p.output.tail)
}

// Stop returns when the process has exited. It asks first, where the system can.
func (p *Process) Stop() {
	if p.process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(stopTimeout):
		}
	}
	_ = p.process.Kill()
	<-p.exited
}

var loopbackURL = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)\D`)

// output keeps the end of what is written, and sends the first URL in it.
type output struct {
	url chan string

	mu    sync.Mutex
	tail  []byte
	found bool
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail, p...)
	if !o.found {
		if match := loopbackURL.FindSubmatch(o.tail); match != nil {
			o.found = true
			o.url <- string(match[1])
		}
	}
	o.tail = o.tail[max(len(o.tail)-maxOutput, 0):]
	return len(p), nil
}
