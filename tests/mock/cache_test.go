package mock_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/tests/mock"
)

const (
	mark     = `,"cache_control":{"type":"ephemeral"}`
	longMark = `,"cache_control":{"type":"ephemeral","ttl":"1h"}`
)

// block has so many tokens of one letter.
func block(letter string, tokens int, mark string) string {
	return fmt.Sprintf(`{"type":"text","text":%q%s}`, strings.Repeat(letter, 4*tokens), mark)
}

func cachedRequest(system string, blocks ...string) string {
	return fmt.Sprintf(`{"model":"m","stream":true,"max_tokens":9,"system":[%s],"messages":[{"role":"user","content":[%s]}]}`,
		system, strings.Join(blocks, ","))
}

func TestTheCacheBillsByAnthropicsRules(t *testing.T) {
	system, message := block("s", 2000, mark), block("m", 100, "")
	first := cachedRequest(system, block("m", 100, mark))
	after := func(n int) string { return strings.Repeat(block("x", 1, "")+",", n-1) + block("x", 1, mark) }
	hourly := cachedRequest(block("s", 2000, longMark), block("m", 100, mark))
	for name, test := range map[string]struct {
		first, second string
		pause         time.Duration
		want          mock.Bill
	}{
		"the same":             {first, first, 4 * time.Minute, mock.Bill{Read: 2100}},
		"expired":              {first, first, 5 * time.Minute, mock.Bill{Written: 2100}},
		"kept for an hour":     {hourly, hourly, 59 * time.Minute, mock.Bill{Read: 2000, Written: 100}},
		"an hour has passed":   {hourly, hourly, time.Hour, mock.Bill{WrittenForAnHour: 2000, Written: 100}},
		"within the look-back": {first, cachedRequest(system, message, after(19)), 0, mock.Bill{Read: 2100, Written: 19}},
		"past the look-back":   {first, cachedRequest(system, message, after(20)), 0, mock.Bill{Read: 2000, Written: 120}},
		"after the last mark":  {first, cachedRequest(system, message), 0, mock.Bill{Read: 2000, Plain: 100}},
		"never marked there":   {cachedRequest(system, message, after(1)), first, 0, mock.Bill{Read: 2000, Written: 100}},
		"too short":            {cachedRequest(block("s", 900, mark), message), cachedRequest(block("s", 900, mark), message), 0, mock.Bill{Plain: 1000}},
		"another system":       {first, cachedRequest(block("t", 2000, mark), block("m", 100, mark)), 0, mock.Bill{Written: 2100}},
		"another model":        {first, strings.Replace(first, `"m"`, `"n"`, 1), 0, mock.Bill{Written: 2100}},
		"a tool":               {first, `{"tools":[{"name":"abc","input_schema":{"type":"object","properties":{}}}],` + first[1:], 0, mock.Bill{Written: 2109}},
		"a tool choice":        {first, `{"tool_choice":{"type":"none"},` + first[1:], 0, mock.Bill{Read: 2000, Written: 100}},
		"thinking":             {first, `{"thinking":{"type":"adaptive"},` + first[1:], 0, mock.Bill{Read: 2000, Written: 100}},
	} {
		t.Run(name, func(t *testing.T) {
			server := mock.New(t, mock.Options{Cache: true, Handler: mock.Chunks(1)})
			for _, body := range []string{test.first, test.second} {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/messages", strings.NewReader(body))
				require.NoError(t, err)
				request.Header = http.Header{"Content-Type": {"application/json"}, "Anthropic-Version": {"2023-06-01"}}
				response, err := http.DefaultClient.Do(request)
				require.NoError(t, err)
				_, _ = io.Copy(io.Discard, response.Body)
				require.NoError(t, response.Body.Close())
				server.AgeCache(test.pause)
			}
			require.Equal(t, test.want, server.Requests()[1].Bill)
		})
	}
}

func TestBadCacheMarksAreRefused(t *testing.T) {
	short := block("m", 1, mark)
	for fault, body := range map[string]string{
		"at most 4":        cachedRequest(short, short, short, short, short),
		"must come before": cachedRequest(short, block("m", 1, longMark)),
		"5m or 1h":         cachedRequest(short, block("m", 1, strings.Replace(longMark, "1h", "2h", 1))),
	} {
		_, err := mock.Parse(mock.Anthropic, []byte(body))
		require.ErrorContains(t, err, fault)
	}
}
