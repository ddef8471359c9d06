package troupetest_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/troupetest"
)

func TestEachSessionGetsTheRepliesAndThenFails(t *testing.T) {
	script := troupetest.Replies(messages.Text("first"), messages.Text("second"))
	host := troupetest.Open(t, troupe.Options{Models: []registry.Model{script.Model()}})
	for range 2 {
		session, err := host.Create(t.Context(), messages.CreateRequest{})
		require.NoError(t, err)
		var answer messages.Answer
		for _, want := range []string{"first", "second", ""} {
			answer, err = host.Ask(t.Context(), session.ID, "go on")
			require.NoError(t, err)
			assert.Equal(t, want, answer.Text)
		}
		assert.ErrorContains(t, answer.Error, "the script has no reply")
	}
}

func TestCleanupEndsAStreamAndAToolThatWereLeftRunning(t *testing.T) {
	started := make(chan struct{})
	hang, err := registry.NewTool("hang", "Never ends.", func(ctx context.Context, _ registry.ToolCall, _ struct{}) (string, error) {
		close(started)
		<-ctx.Done()
		return "", ctx.Err()
	})
	require.NoError(t, err)
	model := troupetest.Replies(troupetest.Call("hang", "{}")).Model()
	api := troupetest.Serve(t, troupetest.Open(t, troupe.Options{Models: []registry.Model{model}, Tools: []registry.Tool{hang}}))

	_, err = api.Watch(context.WithoutCancel(t.Context()))
	require.NoError(t, err)
	session, err := api.Create(t.Context(), messages.CreateRequest{})
	require.NoError(t, err)
	_, err = api.Prompt(t.Context(), session.ID, messages.PromptRequest{Content: []messages.Part{{Type: messages.BlockText, Text: "go"}}})
	require.NoError(t, err)
	<-started
}
