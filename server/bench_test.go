package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"troupe/messages"
	"troupe/registry"
	"troupe/server/internal/gate"
	"troupe/tests/mock"
)

// BenchmarkBody times a prompt from its bytes to its Go value and its answer, with
// all the guards but no session: as this package does it, and as huma alone would.
func BenchmarkBody(b *testing.B) {
	api := start(b, setup{}).api
	type acceptedReply = gate.Reply[messages.Accepted]
	gate.HandleBody(api.gate, gate.Route{Pattern: "POST /body", ID: "body", MaxBody: api.gate.Bodies.Images},
		func(*gate.Call, *gate.None, messages.PromptRequest) (*acceptedReply, error) {
			return &acceptedReply{}, nil
		})
	plain := http.NewServeMux()
	huma.Register(humago.New(plain, huma.DefaultConfig("", "")), huma.Operation{Method: http.MethodPost, Path: "/body", MaxBodyBytes: -1},
		func(context.Context, *struct{ Body messages.PromptRequest }) (*acceptedReply, error) {
			return &acceptedReply{}, nil
		})

	noise := make([]byte, 3_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	small, large := []byte(textBody("What is this?")), []byte(imageBody(base64.StdEncoding.EncodeToString(noise)))
	for _, c := range []struct {
		name    string
		handler http.Handler
		body    []byte
		chunked bool
	}{
		{"text/troupe", api, small, false}, {"text/huma", plain, small, false},
		{"4MB/troupe", api, large, false}, {"4MB/troupe-chunked", api, large, true}, {"4MB/huma", plain, large, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			request := httptest.NewRequest(http.MethodPost, "http://localhost/body", bytes.NewReader(c.body))
			request.Header.Set("Authorization", "Bearer operator-token")
			if c.chunked {
				request.ContentLength = -1
			}
			b.ReportAllocs()
			for b.Loop() {
				answer := httptest.NewRecorder()
				request.Body = io.NopCloser(bytes.NewReader(c.body))
				if c.handler.ServeHTTP(answer, request); answer.Code != http.StatusOK {
					b.Fatal(answer.Body)
				}
			}
		})
	}
}

// BenchmarkFlood compares one tenant's time to first token while another is quiet
// and while it sends prompts at ten times its limit. The model answers at once, and
// the flood's clients share the CPUs with the host. Each iteration takes ten seconds.
func BenchmarkFlood(b *testing.B) {
	for _, limit := range []int{100, 200} {
		b.Run(fmt.Sprint("limit=", limit), func(b *testing.B) { benchmarkFlood(b, limit) })
	}
}

func benchmarkFlood(b *testing.B, limit int) {
	const phase = 5 * time.Second
	f := start(b, setup{model: mock.Options{Handler: mock.Chunks(32), Forget: true}})
	f.server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 256
	f.host.Registry().SetGrants(map[string]registry.Grant{"acme": {MaxTurns: 256}})
	flooded := make([]string, 256)
	for i := range flooded {
		flooded[i] = f.as("acme-token").session("held")
	}
	limited := slices.Clone(testAccounts)
	limited[1].RequestsPerSecond = limit
	require.NoError(b, f.api.SetTokens("", limited))

	var quiet, loud []time.Duration
	var sent, accepted atomic.Int64
	var seconds float64
	for b.Loop() {
		quiet = append(quiet, firstTokens(f.as("other-token"), phase)...)
		ctx, stop := context.WithCancel(b.Context())
		pace := rate.NewLimiter(rate.Limit(10*limit), limit/10)
		began := time.Now()
		var flood sync.WaitGroup
		for range flooded {
			flood.Go(func() {
				for c := f.as("acme-token"); pace.Wait(ctx) == nil; sent.Add(1) {
					if c.post(flooded[rand.N(len(flooded))]+"/prompt") == http.StatusAccepted {
						accepted.Add(1)
					}
				}
			})
		}
		loud = append(loud, firstTokens(f.as("other-token"), phase)...)
		stop()
		flood.Wait()
		seconds += time.Since(began).Seconds()
		eventually(b, func() bool { return f.model.Count() >= int(accepted.Load())+len(quiet)+len(loud) })
	}
	b.ReportMetric(float64(sent.Load())/seconds, "sent/s")
	b.ReportMetric(float64(accepted.Load())/seconds, "accepted/s")
	b.ReportMetric(p99(quiet), "quiet-p99-ms")
	b.ReportMetric(p99(loud), "flood-p99-ms")
	b.ReportMetric(p99(loud)/p99(quiet), "ratio")
}

// post sends a prompt as cheaply as a client can, and returns its status.
func (c client) post(path string) int {
	response, err := c.open("POST "+path, bytes.NewReader([]byte(textBody("hello"))))
	if err != nil {
		c.t.Error(err)
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// firstTokens runs a turn every 20 ms, each in a new session.
func firstTokens(c client, phase time.Duration) (times []time.Duration) {
	ticks := time.NewTicker(20 * time.Millisecond)
	defer ticks.Stop()
	for end := time.Now().Add(phase); (<-ticks.C).Before(end); {
		path := c.session("held")
		stream, began := c.stream(path+"/events"), time.Now()
		require.Equal(c.t, http.StatusAccepted, c.post(path+"/prompt"))
		stream.until("assistant/delta")
		times = append(times, time.Since(began))
		_ = stream.body.Close()
	}
	return times
}

func p99(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)*99/100].Seconds() * 1000
}
