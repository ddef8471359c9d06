//go:build !linux || !(amd64 || arm64)

package decode

import (
	"os"
	"os/exec"
)

// confine has nothing to add on this system. The decoders that were written in C run as
// WebAssembly with no file system, and those in Go open no file.
func confine() error { return nil }

func ownBinary() (*exec.Cmd, error) {
	path, err := os.Executable()
	return exec.Command(path), err
}
