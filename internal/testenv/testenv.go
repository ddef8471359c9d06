// Package testenv finds what some tests need beyond Go. Where it is missing the
// test skips and says why; with CI set it fails instead.
package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing ends a test that lacks something.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	why := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "this test needs %s on PATH", name)
	}
	return path
}

// FreePort returns a loopback port for a server that can't pick its own.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Root returns the folder that holds go.mod.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Sample returns the path of a public sample file, or of a folder of them such as
// "images", under the absolute path in TROUPE_SAMPLES. They are not ours to distribute,
// so without that variable the test skips even with CI set.
func Sample(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("TROUPE_SAMPLES")
	if dir == "" {
		t.Skipf("this test needs TROUPE_SAMPLES to name a folder that holds %s", name)
	}
	return existing(t, filepath.Join(dir, name), "")
}

// MCPPython returns the path of a Python that has the package mcp.
func MCPPython(t testing.TB) string {
	t.Helper()
	python := os.Getenv("TROUPE_MCP_PYTHON")
	if python == "" {
		Missing(t, "this test needs TROUPE_MCP_PYTHON to name a Python that has the package mcp")
	}
	return python
}

// Node22 returns the path of a Node of version 22 or later, which some SDKs need.
func Node22(t testing.TB) string {
	t.Helper()
	node := os.Getenv("TROUPE_NODE")
	if node == "" {
		Missing(t, "this test needs TROUPE_NODE to name Node 22 or later")
	}
	return node
}

// NodeDir returns the folder of the tests' package.json and of the scripts that use it.
func NodeDir() string { return filepath.Join(Root(), "tests", "node") }

// NodeModule returns the path of a file that the tests' package.json brings.
func NodeModule(t testing.TB, name string) string {
	t.Helper()
	return existing(t, filepath.Join(NodeDir(), "node_modules", name), `: run "npm ci --prefix tests/node"`)
}

func existing(t testing.TB, path, advice string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Missing(t, "this test needs %s%s", path, advice)
	}
	return path
}
