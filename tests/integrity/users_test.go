package integrity_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/internal/testenv/harm"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// liveAs has a user leave their name and text in every place that they can reach, and returns those.
func liveAs(t *testing.T, h *harness.Host, n, sessions int) (name string, user *client.Client, traces []string) {
	ctx, traces := t.Context(), []string{string(mock.PNG(n))}
	trace := func(place string) string {
		text, middle := findable(place, n)
		traces = append(traces, middle)
		return text
	}
	name = trace("name")
	token, err := h.NewUserToken(ctx, messages.TokenRequest{User: name, Agents: []string{"support"}})
	require.NoError(t, err)
	user = &client.Client{URL: h.URL, Token: token.Token, HTTP: h.HTTP}
	own, err := user.Create(ctx, messages.CreateRequest{RPCID: "create for " + name, Agent: "support", Title: trace("title")})
	require.NoError(t, err)
	_, err = user.PromptAndWait(ctx, own.ID, messages.PromptRequest{RPCID: trace("rpc"), Content: []messages.Part{harness.Text(trace("prompt")), harness.Image(mock.PNG(n))}})
	require.NoError(t, err)
	_, err = h.Fork(ctx, own.ID, messages.ForkRequest{RPCID: "fork for " + name})
	require.NoError(t, err)
	_, err = h.StartSubagent(ctx, own.ID, messages.SubagentRequest{Content: []messages.Part{harness.Text(trace("child"))}})
	require.NoError(t, err)
	_, err = h.SetTimer(ctx, own.ID, messages.TimerRequest{Cron: "* * * * *", Fresh: true, Content: []messages.Part{harness.Text(trace("timer"))}})
	require.NoError(t, err)
	var creating errgroup.Group
	creating.SetLimit(64)
	for i := range sessions {
		creating.Go(func() error {
			_, err := h.Create(ctx, messages.CreateRequest{RPCID: fmt.Sprint(name, i), User: name, ExternalID: fmt.Sprint(name, i)})
			return err
		})
	}
	require.NoError(t, creating.Wait())
	for _, text := range traces {
		require.NotEmpty(t, harm.Holders(t, h.Dir, text), text)
	}
	return name, user, traces
}

func TestADeletedUserLeavesNoByteEvenThroughAKill(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the binary")
	}
	t.Parallel()
	const within = 4 * time.Second
	h, _ := prepare(t, fmt.Sprintf("[sessions]\nerase_within = %q\n[agents.support]", within))
	h.Start()
	name, ann, traces := liveAs(t, h, 1, 1000)
	_, _, others := liveAs(t, h, 2, 1)
	h.Crash()

	// The host is killed as soon as the first session has gone.
	feed, err := h.Watch(h.Context())
	require.NoError(t, err)
	defer feed.Close()
	first := make(chan error, 1)
	go func() { first <- h.DeleteUser(t.Context(), name) }()
	for change, err := range feed.All() {
		require.NoError(t, err)
		if change.Type == messages.ChangeDeleted {
			break
		}
	}
	h.Kill()
	t.Logf("the first deletion ended with: %v", <-first)
	h.Start()
	require.NoError(t, h.DeleteUser(t.Context(), name))
	deleted := time.Now()
	h.Crash()

	_, err = ann.List(t.Context(), messages.ListRequest{})
	require.Equal(t, messages.RequestUnauthorized, messages.CodeOf(err))
	awaitGone(t, h.Dir, traces...)
	t.Logf("gone after %v, with an erase_within of %v", time.Since(deleted), within)
	stream, err := h.Backup(t.Context())
	require.NoError(t, err)
	defer stream.Close()
	backup, err := io.ReadAll(stream)
	require.NoError(t, err)
	for i := range traces {
		require.False(t, bytes.Contains(backup, []byte(traces[i])), traces[i])
		require.True(t, bytes.Contains(backup, []byte(others[i])), others[i])
		require.NotEmpty(t, harm.Holders(t, h.Dir, others[i]), others[i])
	}
	require.NotContains(t, h.Log(), name)
	report, err := h.Verify(t.Context())
	require.NoError(t, err)
	require.Empty(t, report.Findings)
}
