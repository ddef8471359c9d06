//go:build !unix

package link

import "os/exec"

// family is a server's process. If the host dies, only its closed stdin ends it.
type family struct{ command *exec.Cmd }

func startFamily(command *exec.Cmd) (*family, error) { return &family{command}, command.Start() }

func (f *family) terminate() { f.kill() }

func (f *family) kill() { _ = f.command.Process.Kill() }
