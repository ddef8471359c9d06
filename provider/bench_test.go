//go:build unix

package provider_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
)

// workload is a request with 4 KB of tools.
func workload(systemBytes, turns, images int) *messages.ModelRequest {
	const sentence = "A line of ordinary prose, with a \"quote\" in it and an end.\n"
	request := hello()
	request.Tools, request.System = nil, strings.Repeat(sentence, systemBytes/len(sentence))
	for i := range 10 {
		request.Tools = append(request.Tools, messages.ToolSpec{Name: fmt.Sprint("tool", i), Description: strings.Repeat(sentence, 3),
			InputSchema: json.RawMessage(`{"type":"object","properties":{"at":{"type":"string","description":"` + strings.Repeat("Where to. ", 14) + `"}}}`)})
	}
	for range turns {
		request.Messages = append(request.Messages, assistant(messages.Text(strings.Repeat(sentence, 4))), user(messages.Text(sentence)))
	}
	for i := range images {
		request.Messages[0].Content = append(request.Messages[0].Content, attach(request, append(mock.PNG(i), make([]byte, 200<<10)...)))
	}
	return request
}

// BenchmarkTurn gives the CPU that a provider takes for a reply of 32 chunks over
// loopback, and its ratio to Chat Completions'. The APIs take turns, so that a busy
// machine weighs on all alike. The service is another process, and is not counted.
func BenchmarkTurn(b *testing.B) {
	url := startService(b)
	for _, c := range []struct {
		name    string
		request *messages.ModelRequest
	}{
		{"new", workload(0, 0, 0)}, {"system32KB", workload(32<<10, 0, 0)}, {"turn300", workload(0, 300, 0)}, {"images20", workload(0, 0, 20)},
	} {
		for _, streams := range []int{1, 64} {
			b.Run(fmt.Sprintf("%s/streams=%d", c.name, streams), func(b *testing.B) { benchmarkTurn(b, url, c.request, streams) })
		}
	}
}

func benchmarkTurn(b *testing.B, url string, request *messages.ModelRequest, streams int) {
	service, spent := &mock.Server{URL: url}, map[mock.API]time.Duration{}
	var rounds []func()
	for _, api := range mock.APIs {
		model := newModel(b, provider.Config{API: api, BaseURL: service.BaseURL(api), Model: "main"})
		rounds = append(rounds, func() {
			before := cpuTime()
			var calls sync.WaitGroup
			for range streams {
				calls.Go(func() {
					_, err := stream(b, model, request)
					assert.NoError(b, err)
				})
			}
			calls.Wait()
			spent[api] += cpuTime() - before
		})
		rounds[len(rounds)-1]()
	}
	clear(spent)
	for b.Loop() {
		for _, round := range rounds {
			round()
		}
	}
	b.ReportMetric(float64(spent[mock.OpenAI].Microseconds())/float64(b.N*streams), "chat-cpu-µs")
	b.ReportMetric(float64(spent[mock.Anthropic])/float64(spent[mock.OpenAI]), "messages/chat")
	b.ReportMetric(float64(spent[mock.Responses])/float64(spent[mock.OpenAI]), "responses/chat")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func startService(b *testing.B) (url string) {
	service := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkTurn$")
	if os.Getenv("ROLE") == "service" {
		serveRecordings(b)
	}
	service.Env = append(os.Environ(), "ROLE=service")
	stdin, err := service.StdinPipe()
	require.NoError(b, err)
	stderr, err := service.StderrPipe()
	require.NoError(b, err)
	require.NoError(b, service.Start())
	b.Cleanup(func() {
		_ = stdin.Close()
		_ = service.Wait()
	})
	url, err = bufio.NewReader(stderr).ReadString('\n')
	require.NoError(b, err)
	return strings.TrimSpace(url)
}

// serveRecordings replays the mock's streams, an event at a time, until stdin closes.
func serveRecordings(b *testing.B) {
	source, recordings := mock.New(b, mock.Options{Handler: mock.Chunks(32)}), map[string][]string{}
	for api, format := range formats {
		request, err := mock.Validate(api, workload(0, 0, 0))
		require.NoError(b, err)
		path, header := format.Endpoint()
		post := httptest.NewRequest(http.MethodPost, source.BaseURL(api)+"/"+path, strings.NewReader(string(request.Body)))
		post.RequestURI, post.Header = "", header
		header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(post)
		require.NoError(b, err)
		text, err := io.ReadAll(response.Body)
		require.NoError(b, err)
		require.NoError(b, response.Body.Close())
		recordings[post.URL.Path] = strings.SplitAfter(string(text), "\n\n")
	}
	fmt.Fprintln(os.Stderr, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for _, event := range recordings[r.URL.Path] {
			_, _ = io.WriteString(w, event)
			w.(http.Flusher).Flush()
		}
	})).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}
