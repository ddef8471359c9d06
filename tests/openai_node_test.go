package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/tests/harness"
)

func TestOpenAITypeScriptSDK(t *testing.T) {
	node := testenv.Node22(t)
	testenv.NodeModule(t, "openai")
	api := serveAgentsAPI(t)
	address, kills := killingProxy(t, api.host)
	script := exec.CommandContext(api.host.Context(), node, filepath.Join(testenv.NodeDir(), "agents-api.mjs"), address+"/openai/v1", harness.Token, killHeader)
	said, err := script.CombinedOutput()
	require.NoError(t, err, "%s", said)
	require.EqualValues(t, 1, kills.Load())
}

func TestOpenAIExampleInTheDocsRuns(t *testing.T) {
	node := testenv.Node22(t)
	testenv.NodeModule(t, "openai")
	api := serveAgentsAPI(t)
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "openai.md"))
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```js\n")
	example, _, _ = strings.Cut(example, "```")
	script := exec.CommandContext(api.host.Context(), node, "--input-type=module", "--eval", example)
	script.Dir, script.Env = testenv.NodeDir(), []string{"TROUPE_URL=" + api.host.Nodes()[0].URL, "TROUPE_TOKEN=" + harness.Token}
	said, err := script.CombinedOutput()
	require.NoError(t, err, "%s", said)
	require.Equal(t, "re: Do I need an umbrella in Oslo?\nre: And in Bergen?\n", string(said))
}
