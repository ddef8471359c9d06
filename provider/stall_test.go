package provider_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
)

// drip is a body that gives one of its pieces every 25 seconds, and then the last for ever.
type drip struct {
	ctx    context.Context
	pieces []string
}

func (d *drip) Read(p []byte) (int, error) {
	select {
	case <-d.ctx.Done():
		return 0, d.ctx.Err()
	case <-time.After(25 * time.Second):
	}
	piece := d.pieces[0]
	if len(d.pieces) > 1 {
		d.pieces = d.pieces[1:]
	}
	return copy(p, piece), nil
}

// dripped calls a model whose stall_timeout is a minute, on a fake clock.
func dripped(t *testing.T, api mock.API, pieces ...string) (failure *messages.Failure, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		client := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(&drip{r.Context(), pieces})}, nil
		})}
		model := newModel(t, provider.Config{API: api, BaseURL: "http://127.0.0.1", Model: "m", HTTPClient: client, StallTimeout: time.Minute})
		began := time.Now()
		failure = failureOf(t, model, hello())
		took = time.Since(began)
	})
	return failure, took
}

func TestAServiceThatSendsNoContentFails(t *testing.T) {
	for api, c := range map[mock.API]struct {
		word  string
		empty []string
	}{
		mock.OpenAI: {`{"choices":[{"delta":{"content":"a","reasoning_details":[{"type":"reasoning.text","text":"b"}]}}]}`, []string{
			`{"choices":[{"delta":{"content":""}}]}`, `{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":""}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":""}}]}}]}`,
		}},
		mock.Anthropic: {`{"type":"content_block_start","content_block":{"type":"text","text":"a"}}`, []string{
			`{"type":"ping"}`, `{"type":"content_block_delta","delta":{"type":"text_delta","text":""}}`,
		}},
		mock.Responses: {`{"type":"response.output_text.delta","delta":"a"}`, []string{`{"type":"keepalive"}`, `{"type":"response.output_text.delta","delta":""}`}},
	} {
		fillers := []string{": keep-alive\n\n", "\n"}
		for _, event := range c.empty {
			fillers = append(fillers, events(event))
		}
		for _, filler := range fillers {
			failure, took := dripped(t, api, events(c.word), filler, filler, filler, filler, filler, events(c.word), filler)
			assert.Equal(t, messages.FailureStream, failure.Kind)
			assert.Contains(t, failure.Message, "no content for 3m0s; raise stall_timeout")
			assert.Equal(t, 7*25*time.Second+3*time.Minute, took, "each word starts the limit again, and %q does not", filler)
		}
		_, took := dripped(t, api, "\n")
		assert.Equal(t, 3*time.Minute, took)
	}
}

func TestABadEndingWaitsOnlyBrieflyForItsUsage(t *testing.T) {
	failure, took := dripped(t, mock.OpenAI, events(`{"choices":[{"finish_reason":"content_filter"}]}`), "\n")
	require.Equal(t, messages.FailureRefused, failure.Kind)
	assert.Equal(t, 27*time.Second, took)
}
