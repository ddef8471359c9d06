package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

// guideImports are the packages that the guide's snippets may use without importing them.
var guideImports = strings.Fields(`context fmt log net/http os testing time github.com/prometheus/client_golang/prometheus
	troupe troupe/attachment troupe/client troupe/cluster troupe/mcp troupe/messages troupe/provider troupe/registry
	troupe/server troupe/troupetest`)

// TestTheEmbeddingGuideWorks builds the guide's code as a module outside the checkout,
// and runs its program and its test.
func TestTheEmbeddingGuideWorks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
		require.NoError(t, err)
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	// The checkout's own requirements spare the test a "go mod tidy", which needs the network.
	files := map[string]string{
		"go.mod":       strings.Replace(read("go.mod"), "module troupe", "module myapp", 1),
		"go.sum":       read("go.sum"),
		"main_test.go": asFile(`func TestProgram(*testing.T) { main() }`),
	}
	for i, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("docs/embedding.md"), -1) {
		files[fmt.Sprintf("block%d_test.go", i)] = asFile(block[1])
	}
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	run := func(args ...string) string {
		command := exec.Command("go", args...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	run("mod", "edit", "-require", "troupe@v0.0.0", "-replace", "troupe="+testenv.Root())
	output := run("test", "-v")
	require.Contains(t, output, "completed")
	require.Contains(t, output, "--- PASS: TestStockTool")
}

// asFile gives a snippet its package clause and imports.
func asFile(code string) string {
	if strings.HasPrefix(code, "package ") {
		return code
	}
	var file strings.Builder
	file.WriteString("package main\n")
	for _, imported := range guideImports {
		if regexp.MustCompile(`\b` + path.Base(imported) + `\.[A-Z]`).MatchString(code) {
			fmt.Fprintf(&file, "import %q\n", imported)
		}
	}
	return file.String() + code
}
