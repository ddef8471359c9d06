package actors_test

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// logLines passes on each line of a log that holds a word.
type logLines struct {
	word  string
	lines chan string
}

func (l logLines) Write(line []byte) (int, error) {
	if strings.Contains(string(line), l.word) {
		select {
		case l.lines <- string(line):
		default:
		}
	}
	return len(line), nil
}

func TestTheLogNamesOllamasWindow(t *testing.T) {
	log := logLines{word: "OLLAMA_CONTEXT_LENGTH", lines: make(chan string, 1)}
	server := mock.New(t, mock.Options{Handler: mock.Chunks(1), Dialect: "ollama", ContextWindow: 4096})
	r := rig.New(t, server, troupe.Options{Log: zerolog.New(log)})
	r.Wait(r.Send(rig.TextPart(strings.Repeat("private words ", 4000))))
	require.Len(t, log.lines, 1)
	line := <-log.lines
	assert.Contains(t, line, "4096 tokens")
	assert.NotContains(t, line, "private")
}

func TestKimisCallIDSurvivesTheLog(t *testing.T) {
	server := mock.New(t, mock.Options{Dialect: "kimi", Handler: func(call *mock.Call) {
		if call.N == 1 {
			call.ToolWithID("functions.look:0", "look", "{}")
			return
		}
		call.Text("done")
	}})
	r := rig.New(t, server, troupe.Options{})
	r.Wait(r.Send(rig.TextPart("look")))
	r.Restart()
	r.Wait(r.Send(rig.TextPart("again")))
	assert.Equal(t, "functions.look:0", server.Requests()[2].Results()[0].CallID)
}
