package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"troupe/internal/bench"
	"troupe/internal/retry"
)

// A turn of an agent adds 40 KB to its context: five replies of 1.5 KB, and four results of 8 KB.
const (
	stepsPerTurn = 5
	resultBytes  = 7600
)

// agentModel calls the tool after each of a turn's replies but the last. Each word of a
// reply is the time at which it was sent, so that a subscriber can tell how late it is.
type agentModel struct {
	chunks int
	// pace is the wait before each chunk, in nanoseconds. At 0 a reply is one chunk.
	pace atomic.Int64
	// calls counts the requests, and largest is the size of the largest.
	calls, largest atomic.Int64
}

// A word is four digits of base 36 and a space. It counts tenths of a millisecond, and so wraps after 168 s.
const (
	wordDigits = 4
	wordTick   = 100 * time.Microsecond
	wordWrap   = 36 * 36 * 36 * 36
)

var began = time.Now()

func ticks() int64 { return int64(time.Since(began) / wordTick) }

func word(n int64) string { return strconv.FormatInt(wordWrap+n%wordWrap, 36)[1:] + " " }

// ageOf returns the time since the first word of a text was sent.
func ageOf(text string) time.Duration {
	sent, _ := strconv.ParseInt(text[:wordDigits], 36, 64)
	return time.Duration((ticks()-sent)%wordWrap) * wordTick
}

// words returns random ones, with the line breaks and quotes that a file would have.
func words(count int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(word(rand.N[int64](wordWrap)))
		if i%12 == 11 {
			text.WriteString("\"x\"\n")
		}
	}
	return text.String()
}

// afterResult matches the end of a request whose last message is the result of a step's call.
var afterResult = regexp.MustCompile(`end of step (\d)"}]}$`)

func (m *agentModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength-64)
	end, _ := io.ReadAll(r.Body)
	step, call := 1, m.calls.Add(1)
	if match := afterResult.FindSubmatch(end); match != nil {
		step = int(match[1][0]-'0') + 1
	}
	m.largest.Store(max(m.largest.Load(), r.ContentLength))
	w.Header().Set("Content-Type", "text/event-stream")
	m.speak(r.Context(), w)
	reason := "stop"
	if step < stepsPerTurn {
		arguments := fmt.Sprintf(`{"path":"notes/%d.txt","step":%d}`, call, step)
		fmt.Fprint(w, bench.Chunk(fmt.Sprintf(
			`{"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":"files__read","arguments":%q}}]}`, call, arguments)))
		reason = "tool_calls"
	}
	fmt.Fprint(w, bench.LastChunk(reason, m.chunks))
}

func (m *agentModel) speak(ctx context.Context, w http.ResponseWriter) {
	pace := time.Duration(m.pace.Load())
	if pace == 0 {
		fmt.Fprint(w, bench.Chunk(fmt.Sprintf(`{"content":%q}`, words(m.chunks))))
		return
	}
	stream := http.NewResponseController(w)
	for range m.chunks {
		if !retry.Sleep(ctx, pace) {
			return
		}
		fmt.Fprint(w, bench.Chunk(`{"content":"`+word(ticks())+`"}`))
		_ = stream.Flush()
	}
}

// fileServer is an MCP server with one tool, which is marked neither read-only nor idempotent.
func fileServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "files"}, nil)
	server.AddTool(&mcp.Tool{Name: "read", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var arguments struct{ Step int }
			err := json.Unmarshal(request.Params.Arguments, &arguments)
			text := fmt.Sprint(words(resultBytes / 5)[:resultBytes], "end of step ", arguments.Step)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, err
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
}
