package web

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

func get(path, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(response, request)
	return response
}

func TestEveryFileHasItsTypeAndThePolicy(t *testing.T) {
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		response := get("/"+name, "")
		if entry.IsDir() {
			assert.Equal(t, http.StatusNotFound, response.Code, name)
			return err
		}
		assert.NotEmpty(t, response.Header().Get("Content-Type"), name)
		assert.Contains(t, response.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
		assert.Equal(t, http.StatusNotModified, get("/"+name, response.Header().Get("ETag")).Code, name)
		return err
	}))
	assert.Contains(t, get("/", "").Body.String(), "<title>Troupe</title>")
}

func TestThePageHasWordsForEachOfTheHostsCodes(t *testing.T) {
	prefixes := map[string]string{
		"Code": "", "Reason": "", "FailureKind": "failure.", "TurnEndReason": "ending.", "Source": "source.",
		"QuestionKind": "question.", "SpanKind": "span.", "Outcome": "outcome.",
	}
	words, err := files.ReadFile("static/js/strings.js")
	require.NoError(t, err)
	keys := strings.ReplaceAll(string(words), "'", "")
	sources, err := filepath.Glob("../../messages/*.go")
	require.NoError(t, err)
	constant, seen := regexp.MustCompile(`(?m)^(?:const |\t)\w+ +(\w+) += "([^"]+)"`), map[string]string{}
	for _, path := range sources {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, match := range constant.FindAllStringSubmatch(string(source), -1) {
			if prefix, shown := prefixes[match[1]]; shown {
				seen[match[1]] = prefix
				assert.True(t, strings.Contains(keys, "\n  "+prefix+match[2]+": "), "strings.js has no %s%s", prefix, match[2]) //nolint:testifylint // Contains would print the file.
			}
		}
	}
	assert.Equal(t, prefixes, seen)
}

// TestState runs the unit tests of the page's state, which need no browser.
func TestState(t *testing.T) {
	scripts, err := filepath.Glob("test/*.test.js")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	for _, script := range append(scripts, "test/rig.js") {
		// "go test" caches a result until a file that the test itself opened has changed.
		_, err := os.Stat(script)
		require.NoError(t, err)
	}
	output, err := exec.Command(testenv.Program(t, "node"), append([]string{"--test"}, scripts...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
