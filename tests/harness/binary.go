// Package harness runs the real binary for black-box tests. Its methods fail the
// test on any error, and wait for events, never for time to pass.
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

var buildDir string

// Main is the TestMain of a package that uses the harness.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "troupe-build"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	defer stopSharedServers()
	m.Run()
}

// Binary returns the path of the binary, built once, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if err := dependOnSource(); err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "troupe.exe")
	command := exec.Command("go", "build", fmt.Sprintf("-race=%t", testenv.Race), "-o", path, "./cmd/troupe")
	command.Dir = testenv.Root()
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the binary: %w\n%s", err, output)
	}
	return path, nil
})

// dependOnSource lists the source folders, so that "go test" sees that its
// cached result depends on them. It can't see what a child process reads.
func dependOnSource() error {
	return filepath.WalkDir(testenv.Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")) {
			return filepath.SkipDir
		}
		return err
	})
}
