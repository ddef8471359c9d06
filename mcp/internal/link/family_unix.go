//go:build unix

package link

import (
	"os/exec"
	"syscall"
)

// guardScript kills its process group when its stdin closes, as that does however
// the host ends. Unlike a parent-death signal, it also reaches the server behind a
// launcher such as npx.
const guardScript = `trap '' TERM; read -r line; kill -s KILL 0`

// family is a server's process and all that it starts: one process group.
type family struct {
	group int
	guard *exec.Cmd
}

func startFamily(command *exec.Cmd) (*family, error) {
	f := &family{guard: exec.Command("/bin/sh", "-c", guardScript)}
	f.guard.Env, f.guard.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	// The command holds the pipe open until Wait. A system without a shell is a
	// container, whose processes end with the host anyway.
	if _, err := f.guard.StdinPipe(); err == nil && f.guard.Start() == nil {
		f.group = f.guard.Process.Pid
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: f.group}
	if err := command.Start(); err != nil {
		f.kill()
		return nil, err
	}
	if f.group == 0 {
		f.group = command.Process.Pid
	}
	return f, nil
}

func (f *family) terminate() { f.signal(syscall.SIGTERM) }

func (f *family) kill() {
	f.signal(syscall.SIGKILL)
	_ = f.guard.Wait()
}

func (f *family) signal(signal syscall.Signal) {
	if f.group != 0 {
		_ = syscall.Kill(-f.group, signal)
	}
}
