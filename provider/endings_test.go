package provider_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
)

func TestOnlyAReplyThatEndedWellIsWhole(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		for reason, kind := range map[string]messages.FailureKind{
			"network_error": messages.FailureServer, "abort": messages.FailureServer, "pause_turn": messages.FailureServer,
			"never_seen_before": messages.FailureServer, "function_call_filter: MALFORMED_FUNCTION_CALL": messages.FailureServer,
			"content_filter: PROHIBITED_CONTENT": messages.FailureRefused, "SAFETY": messages.FailureRefused, "sensitive": messages.FailureRefused,
		} {
			reply, err := stream(t, answering(t, api, func(call *mock.Call) {
				call.Text("half a sen")
				call.Usage(fullUsage)
				call.EndWith(reason)
			}), hello())
			var failure *messages.Failure
			require.ErrorAs(t, err, &failure, reason)
			assert.Equal(t, kind, failure.Kind, reason)
			assert.Contains(t, failure.Message, reason)
			assert.Equal(t, fullUsage, reply.Usage, "the attempt is counted")
			assert.Equal(t, "half a sen", messages.TextOf(reply.Content))
		}
	})
	for _, reason := range []string{"eos", "end_turn", "STOP", "function_call"} {
		assert.False(t, mustStream(t, answering(t, mock.OpenAI, func(call *mock.Call) { call.EndWith(reason) }), hello()).Truncated)
	}
	for _, last := range []string{`{"type":"response.completed","response":{"status":"cancelled"}}`, `{"type":"response.incomplete"}`, `{"type":"response.failed"}`} {
		assert.Equal(t, messages.FailureServer, failureOf(t, replaying(t, mock.Responses, events(last)), hello()).Kind)
	}
}

// replaying returns a model that answers with each of the streams in turn.
func replaying(t *testing.T, api mock.API, streams ...string) registry.Model {
	return answering(t, api, func(call *mock.Call) { call.Raw(http.StatusOK, "text/event-stream", streams[call.N-1]) })
}

func TestAMissingReasonFailsOnceTheServiceHasGivenOne(t *testing.T) {
	for api, c := range map[mock.API]struct{ text, reason, last string }{
		mock.OpenAI: {`{"choices":[{"delta":{"content":"hi"}}]}`, `{"choices":[{"finish_reason":"stop"}]}`, "[DONE]"},
		mock.Anthropic: {
			`{"type":"content_block_start","content_block":{"type":"text","text":"hi"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`,
		},
	} {
		model := replaying(t, api, events(c.text, c.last), events(c.text, c.reason, c.last), events(c.text, c.last))
		mustStream(t, model, hello())
		mustStream(t, model, hello())
		assert.Equal(t, messages.FailureStream, failureOf(t, model, hello()).Kind)
	}
}

func TestAFullWindowIsAnOverflowUnlessTheModelAnswered(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		ending := func(answer func(*mock.Call)) registry.Model {
			return answering(t, api, func(call *mock.Call) {
				call.Reason("hm")
				answer(call)
				call.EndWith("model_context_window_exceeded")
			})
		}
		assert.Equal(t, messages.FailureOverflow, failureOf(t, ending(func(call *mock.Call) { call.Text("\n") }), hello()).Kind)
		assert.True(t, mustStream(t, ending(func(call *mock.Call) { call.Text("so") }), hello()).Truncated)
		assert.True(t, mustStream(t, ending(func(call *mock.Call) { call.Tool("look", `{"a`) }), hello()).Truncated)
	})
}

func TestRefusalsOfContent(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		for _, c := range []struct {
			status        int
			code, message string
			kind          messages.FailureKind
		}{
			{400, "", "Content Exists Risk", messages.FailureRefused},
			{403, "", `m requires moderation. Your input was flagged for "x"`, messages.FailureRefused},
			{400, "invalid_prompt", "no", messages.FailureRefused},
			{400, "bio_policy", "no", messages.FailureRefused},
			{400, "image_content_policy_violation", "no", messages.FailureRefused},
			{400, "image_parse_error", "no", messages.FailureRequest},
			{400, "unsupported_image_media_type", "no", messages.FailureRequest},
		} {
			if api == mock.Anthropic && c.code != "" {
				continue // Its errors have no code.
			}
			for _, before := range [][]string{nil, {"half"}} {
				failure := failureOf(t, answering(t, api, func(call *mock.Call) {
					call.Text(before...)
					call.FailWithCode(c.status, c.code, c.message)
				}), hello())
				assert.Equal(t, c.kind, failure.Kind, "%+v after %q", c, before)
			}
		}
	})
}

func TestAWaitInTheBodyIsObeyed(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		for message, want := range map[string]time.Duration{
			"Rate limit reached. Please try again in 11s. Visit us.": 11 * time.Second,
			"Please try again in 1m2.5s.":                            62500 * time.Millisecond,
			"Try again in 20ms":                                      20 * time.Millisecond,
			"Please retry after 6 seconds.":                          6 * time.Second,
			"Try again in 2 minutes 1 second or later":               121 * time.Second,
			"Try again in 900 hours":                                 24 * time.Hour,
			`{"details":[{"retryDelay": "7s"}]}`:                     7 * time.Second,
			"Try again in 3 months":                                  0,
			"The limit is 5 a second.":                               0,
		} {
			for _, before := range [][]string{nil, {"half"}} {
				failure := failureOf(t, answering(t, api, func(call *mock.Call) {
					call.Text(before...)
					call.Fail(http.StatusTooManyRequests, message)
				}), hello())
				assert.Equal(t, messages.FailureRateLimit, failure.Kind)
				assert.Equal(t, want, failure.RetryAfter, message)
			}
		}
	})
	failure := failureOf(t, answering(t, mock.OpenAI, func(call *mock.Call) {
		call.Raw(http.StatusTooManyRequests, "application/json", `[{"error":{"code":429,"message":"Over quota.","status":"RESOURCE_EXHAUSTED",
			"details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}]}}]`)
	}), hello())
	assert.Equal(t, messages.FailureRateLimit, failure.Kind)
	assert.Equal(t, 34*time.Second, failure.RetryAfter)
}

func TestAFailedAttemptReturnsWhatHadArrived(t *testing.T) {
	want := blocks(reasoning("hm"), messages.Text("half"))
	eachAPI(t, func(t *testing.T, api mock.API) {
		for _, end := range []func(*mock.Call){(*mock.Call).Break, (*mock.Call).Overflow} {
			reply, err := stream(t, answering(t, api, func(call *mock.Call) {
				call.Reason("hm")
				call.Text("half")
				end(call)
			}), hello())
			require.Error(t, err)
			assert.Equal(t, want, withoutReplay(reply.Content))
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		reply, err := answering(t, api, func(call *mock.Call) {
			call.Text("half")
			call.WaitClosed()
		}).Provider.Stream(ctx, hello(), func(messages.Delta) { cancel() })
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, want[1:], reply.Content)
	})
	for api, event := range map[mock.API]string{
		mock.OpenAI:    `{"error":{"message":"no"},"usage":{"prompt_tokens":9,"completion_tokens":1}}`,
		mock.Anthropic: `{"type":"message_start","message":{"usage":{"input_tokens":9,"output_tokens":1}}}`,
		mock.Responses: `{"type":"response.failed","response":{"error":{"message":"no"},"usage":{"input_tokens":9,"output_tokens":1}}}`,
	} {
		reply, err := stream(t, replaying(t, api, events(event)), hello())
		require.Error(t, err)
		assert.Equal(t, messages.Usage{InputTokens: 9, OutputTokens: 1}, reply.Usage, api)
	}
}
