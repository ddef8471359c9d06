package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"troupe/internal/retry"
)

const chunkHead = `data: {"id":"chatcmpl-bench","object":"chat.completion.chunk","created":1,"model":"bench","choices":[{"index":0,`

// Chunk returns the event of a stream that carries a delta, which is a JSON object.
func Chunk(delta string) string {
	return chunkHead + `"delta":` + delta + `,"finish_reason":null}]}` + "\n\n"
}

// LastChunk returns the events that end a stream.
func LastChunk(reason string, tokens int) string {
	// A count that followed the request's size would take images for text, and bring about compaction.
	const promptTokens = 100
	return fmt.Sprintf(chunkHead+`"delta":{},"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`+
		"\n\ndata: [DONE]\n\n", reason, promptTokens, tokens, promptTokens+tokens)
}

// textChunks each hold a word of random letters, so that replies compress no better than real ones.
var textChunks = sync.OnceValue(func() []string {
	chunks := make([]string, 4096)
	for i := range chunks {
		word := []byte("word ")
		for j := range len(word) - 1 {
			word[j] = 'a' + rand.N[byte](26)
		}
		chunks[i] = Chunk(`{"content":"` + string(word) + `"}`)
	}
	return chunks
})

// Model answers every Chat Completions request alike, without parsing it.
type Model struct {
	// Chunks is how many pieces a reply has, and Pace the wait before each.
	Chunks int
	Pace   time.Duration
	// MinConcurrent makes every reply go on until so many have streamed at once. It needs a Pace.
	MinConcurrent int

	mu    sync.Mutex
	open  int
	calls Calls
}

// Calls sums up what a model was asked.
type Calls struct {
	Count int
	// Largest is the size of the largest request, in bytes.
	Largest int64
	// AtOnce is the most replies that streamed at the same time.
	AtOnce int
}

// TakeCalls returns the calls since it was last called.
func (m *Model) TakeCalls() Calls {
	m.mu.Lock()
	defer m.mu.Unlock()
	calls := m.calls
	m.calls = Calls{}
	return calls
}

func (m *Model) begin(size int64) (end func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open++
	m.calls = Calls{Count: m.calls.Count + 1, Largest: max(m.calls.Largest, size), AtOnce: max(m.calls.AtOnce, m.open)}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.open--
	}
}

func (m *Model) belowMinConcurrent() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls.AtOnce < m.MinConcurrent
}

// ServeHTTP sends each chunk in a write of its own, as a real service does.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	size, err := io.Copy(io.Discard, r.Body)
	if err != nil {
		return
	}
	defer m.begin(size)()
	w.Header().Set("Content-Type", "text/event-stream")
	stream, chunks := http.NewResponseController(w), textChunks()
	for sent := 0; sent < m.Chunks || m.belowMinConcurrent(); sent++ {
		if !retry.Sleep(r.Context(), m.Pace) {
			return
		}
		// A write that fails fails the flush too.
		_, _ = io.WriteString(w, chunks[rand.N(len(chunks))])
		if stream.Flush() != nil {
			return
		}
	}
	_, _ = io.WriteString(w, LastChunk("stop", m.Chunks))
}

// Serve serves a model on a free loopback port until stop is called.
func Serve(model http.Handler) (baseURL string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: model}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String() + "/v1", func() { _ = server.Close() }, nil
}
