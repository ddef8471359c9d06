//go:build !linux

package pgtest

import (
	"os/exec"
	"testing"
)

// account is whom the server runs as, which here is always the caller.
type account struct{}

func serverAccount(testing.TB) account { return account{} }

func (account) own(string) error { return nil }

func (account) apply(*exec.Cmd) {}
