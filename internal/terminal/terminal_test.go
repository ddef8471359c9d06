package terminal

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/messages"
)

func TestDroppedPaths(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Chdir(dir)
	plain, spaced, quoted := filepath.Join(dir, "a.png"), filepath.Join(dir, "my #1 (é).JPG"), filepath.Join(dir, "it's.png")
	for _, path := range []string{plain, spaced, quoted, "notes.txt"} {
		require.NoError(t, os.WriteFile(path, []byte("x"), 0o600))
	}
	for text, want := range map[string][]string{
		plain + " ":                          {plain},
		"~/a.png":                            {plain},
		spaced:                               {spaced},
		quoted:                               {quoted},
		`"` + spaced + `"`:                   {spaced},
		dir + `/my\ \#1\ \(é\).JPG ` + plain: {spaced, plain},
		"'" + dir + `/it'\''s.png' '` + spaced + "' ":              {quoted, spaced},
		(&url.URL{Scheme: "file", Path: spaced}).String() + "\r\n": {spaced},

		"":                              nil,
		"a.png":                         nil,
		"look at " + plain:              nil,
		plain + " is broken":            nil,
		plain + " # why is it broken?":  nil,
		filepath.Join(dir, "notes.txt"): nil,
		filepath.Join(dir, "gone.png"):  nil,
	} {
		require.Equal(t, want, droppedPaths(text), text)
	}
}

func TestAttachTakesAllFilesOrNone(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, data := range map[string]string{"small": "1234", "large": "12345", "empty": ""} {
		require.NoError(t, os.WriteFile(name, []byte(data), 0o600))
	}
	limits := messages.Limits{Images: &messages.ImageLimits{}, Files: &messages.FileLimits{MaxFiles: 3, MaxFileBytes: 4}}
	before, err := Attachments{Files: []string{"small"}}.addTo(nil, limits)
	require.NoError(t, err)
	for want, paths := range map[string][]string{
		"large is over the host's limit of 4 B": {"small", "large"},
		"empty is empty":                        {"small", "empty"},
		"only 3 files":                          {"small", "small", "small"},
	} {
		after, err := Attachments{Files: paths}.addTo(before, limits)
		require.ErrorContains(t, err, want)
		require.Equal(t, before, after)
	}
	_, err = Attachments{Images: []string{"small"}}.addTo(nil, messages.Limits{})
	require.ErrorContains(t, err, "stores no images")
}

func TestParseAnswer(t *testing.T) {
	numbers := messages.Question{Kind: messages.AskInput, Options: []string{"2", "8", "16"}}
	for line, want := range map[string]string{"1": "2", "2": "2", "3": "16", "4": "4", "0": "0", "many": "many"} {
		answer, err := parseAnswer(numbers, draft{text: line})
		require.NoError(t, err)
		require.Equal(t, want, answer.Text, line)
	}
	approval := messages.Question{Kind: messages.AskApproval}
	for line, want := range map[string]bool{"y": true, " Yes ": true, "n": false, "yes, but later": false} {
		answer, err := parseAnswer(approval, draft{text: line})
		require.NoError(t, err)
		require.Equal(t, want, *answer.Approve, line)
	}
	_, err := parseAnswer(approval, draft{"y", []messages.Part{{}}})
	require.ErrorContains(t, err, "takes no images")
}

func TestReplyIsShownOnceWhereverItsStreamBreaks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		shown := transcript{screen: &screen{display: &streams{out: &out}}}
		sent := ""
		for _, piece := range rapid.SliceOf(rapid.String()).Draw(t, "pieces") {
			switch rapid.SampledFrom([]string{"arrives", "resumes", "is lost"}).Draw(t, "fate") {
			case "arrives":
				shown.show(&messages.AssistantDelta{Offset: len(sent), Text: piece})
			case "resumes":
				shown.show(&messages.AssistantDelta{Text: sent + piece})
			}
			sent += piece
		}
		shown.show(&messages.AssistantMessage{Content: []messages.Block{messages.Text(sent)}})
		require.Equal(t, strings.TrimSuffix(printable(sent), "\n"), strings.TrimSuffix(out.String(), "\n"))
	})
}

func TestJSONKeepsEveryCharacterAndShowsNoControl(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\u009b\u007f\u202e"
		var line strings.Builder
		require.NoError(t, writeJSON(&line, text))
		require.Equal(t, printable(line.String()), line.String())
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(line.String()), &decoded))
		require.Equal(t, text, decoded)
	})
}
