package provider_test

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
)

// arrival is an event, and when it comes after the start of its stream.
type arrival struct {
	after time.Duration
	data  string
}

// timetable is a body that gives each event in a read of its own, once it has come.
type timetable struct {
	start time.Time
	left  []arrival
}

func (b *timetable) Read(p []byte) (int, error) {
	if len(b.left) == 0 {
		return 0, io.EOF
	}
	next := b.left[0]
	b.left = b.left[1:]
	time.Sleep(time.Until(b.start.Add(next.after)))
	return copy(p, events(next.data)), nil
}

func TestTheFirstTokenIsNotHeldAfterReasoningThatIsHidden(t *testing.T) {
	for api, stream := range map[mock.API]struct{ hidden, empty, token, end string }{
		mock.OpenAI: {
			`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","data":"secret"}]}}]}`,
			`{"choices":[{"delta":{"content":""}}]}`,
			`{"choices":[{"delta":{"content":"a"}}]}`,
			`{"choices":[{"finish_reason":"stop"}]}`,
		},
		mock.Anthropic: {
			`{"type":"content_block_start","content_block":{"type":"redacted_thinking","data":"secret"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"text"}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"a"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`,
		},
		mock.Responses: {
			`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","encrypted_content":"secret"}}`,
			`{"type":"response.output_item.added","output_index":1,"item":{"type":"message"}}`,
			`{"type":"response.output_text.delta","output_index":1,"delta":"a"}`,
			`{"type":"response.completed"}`,
		},
	} {
		t.Run(api, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const tokenAt = time.Second + 10*time.Millisecond
				body := &timetable{time.Now(), []arrival{{0, stream.hidden}, {time.Second, stream.empty}, {tokenAt, stream.token}, {2 * time.Second, stream.end}}}
				client := &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) {
					return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
				})}
				model := newModel(t, provider.Config{API: api, BaseURL: "http://127.0.0.1", Model: "m", HTTPClient: client})
				var passed []time.Duration
				_, err := model.Provider.Stream(t.Context(), hello(), func(messages.Delta) { passed = append(passed, time.Since(body.start)) })
				require.NoError(t, err)
				require.Equal(t, []time.Duration{tokenAt}, passed)
			})
		})
	}
}
