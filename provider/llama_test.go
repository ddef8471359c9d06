package provider_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
	"troupe/tests/mock/llamatest"
)

func TestLlamaServer(t *testing.T) {
	server := llamatest.Start(t, 8, 4096)
	eachAPI(t, func(t *testing.T, api mock.API) {
		model := newModel(t, server.Config(api))
		require.NoError(t, provider.Check(t.Context(), model))

		var streams sync.WaitGroup
		for range 8 {
			streams.Go(func() {
				streamed := ""
				reply, err := model.Provider.Stream(t.Context(), hello(), func(delta messages.Delta) { streamed += delta.Text })
				assert.NoError(t, err)
				assert.Equal(t, messages.TextOf(reply.Content), streamed)
				assert.Positive(t, reply.Usage.InputTokens)
				assert.Positive(t, reply.Usage.OutputTokens)
				assert.LessOrEqual(t, reply.Usage.OutputTokens, int64(24))
			})
		}
		streams.Wait()

		request := story()
		failure := failureOf(t, model, request)
		assert.Contains(t, []int{http.StatusBadRequest, http.StatusInternalServerError}, failure.Status)
		t.Log(failure)

		for _, message := range request.Messages {
			for i, block := range message.Content {
				if block.Type == messages.BlockImage {
					message.Content[i] = messages.Text("[an image]")
				}
			}
		}
		mustStream(t, model, request)
		assert.Positive(t, mustStream(t, model, request).Usage.CachedTokens)

		request.System = strings.Repeat("far too long ", 2000)
		assert.Equal(t, messages.FailureOverflow, failureOf(t, model, request).Kind)
	})
}
