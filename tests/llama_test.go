package tests

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
	"troupe/tests/mock/llamatest"
)

// The model's weights are random. Its end token is banned, so every reply is a
// long stream that ends at the limit on output.
func TestARealServerStreamsToEightSessionsThatAreSteered(t *testing.T) {
	const sessions = 8
	llama := llamatest.Start(t, sessions, 8192)
	h := harness.Start(t, llama.TOML("llama", mock.OpenAI), "[models.llama.extra_body]", "ignore_eos = true", "n_predict = 400")
	var wg sync.WaitGroup
	for i := range sessions {
		s := h.NewSession()
		stream, err := h.Subscribe(h.Context(), s.ID, 0)
		require.NoError(t, err)
		defer stream.Close()
		prompt := func(mode messages.Mode, text string) messages.Placement {
			accepted, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{Mode: mode, Content: []messages.Part{harness.Text(text)}})
			assert.NoError(t, err)
			return accepted.Placement
		}
		wg.Go(func() {
			prompt(messages.Queue, fmt.Sprint("hello ", i))
			var (
				claimed  []string
				streamed string
				steered  bool
			)
			for event, err := range stream.All() {
				if !assert.NoError(t, err) {
					return
				}
				switch data := event.Data.(type) {
				case *messages.AssistantDelta:
					if streamed += data.Text; !steered {
						steered = true
						assert.Equal(t, messages.PlacedSteering, prompt(messages.Steer, "a steer"))
						assert.Equal(t, messages.PlacedQueued, prompt(messages.Queue, "a follow-up"))
					}
				case *messages.UserMessage:
					claimed = append(claimed, messages.TextOf(data.Content))
				case *messages.AssistantMessage:
					assert.Equal(t, streamed, messages.TextOf(data.Content))
					assert.False(t, data.Estimated)
					streamed = ""
				case *messages.TurnEnded:
					if assert.Nil(t, data.Error) && len(claimed) < 3 {
						continue
					}
					assert.Equal(t, []string{fmt.Sprint("hello ", i), "a steer", "a follow-up"}, claimed)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestARealServersRefusalOfAnImageEndsInAnAnswer(t *testing.T) {
	t.Parallel()
	llama := llamatest.Start(t, 1, 8192)
	var config []string
	for _, api := range mock.APIs {
		config = append(config, llama.TOML(api, api))
	}
	h := harness.Start(t, strings.Join(config, "\n"), "[sessions]", `retry_delay = "1ms"`, "max_retries = 12")
	for _, api := range mock.APIs {
		s := h.NewSession(messages.CreateRequest{Model: api})
		answer := s.Ask(harness.Text("what is this?"), harness.Image(imagetest.SmallPNG(1)))
		require.Nil(t, answer.Error, api)
		require.NotEmpty(t, answer.Text, api)
		require.Equal(t, messages.OmitRefused, harness.Logged[*messages.ImagesOmitted](s)[0].Reason, api)

		require.Nil(t, s.Ask(harness.Text("and now?")).Error, api)
		for _, retry := range harness.Logged[*messages.StepRetried](s) {
			require.True(t, retry.Turn == 1 || retry.Error.Kind == messages.FailureEmpty, "%s sent the image again", api)
		}
	}
}

func TestEightBusySessionsOutlastARestartOfARealServer(t *testing.T) {
	const sessions, turns = 8, 3
	llama := llamatest.Start(t, sessions, 8192)
	h := harness.Start(t, llama.TOML("llama", mock.OpenAI), "[models.llama.extra_body]", "ignore_eos = true", "n_predict = 400", quickRetries)
	var all []*harness.Session
	for range sessions {
		all = append(all, h.NewSession())
	}
	for turn := range turns {
		for _, s := range all {
			s.Queue(fmt.Sprint("hello ", turn))
		}
	}
	llama.Kill()
	h.AwaitMetric(`troupe_model_waiting_turns{model="llama"}`, float64(sessions*len(h.Nodes())))
	llama.Run()
	for _, s := range all {
		s.AwaitIdle()
		require.Len(t, harness.Logged[*messages.AssistantMessage](s), turns)
		for _, ended := range harness.Logged[*messages.TurnEnded](s) {
			require.Nil(t, ended.Error)
		}
	}
}
