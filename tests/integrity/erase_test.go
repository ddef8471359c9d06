package integrity_test

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv/harm"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// awaitGone polls, since a file's end is no event. A file that is renamed or rewritten
// during one search may escape it, so two must find nothing.
func awaitGone(t *testing.T, dir string, texts ...string) {
	t.Helper()
	gone := func() bool { return len(harm.Holders(t, dir, texts...)) == 0 }
	for range 2 {
		require.Eventually(t, gone, harness.Patience, 200*time.Millisecond)
	}
}

// findable returns a text to store, and the part of it to search for. Compression stores
// new text as it is, but may join its ends to what is around it.
func findable(place string, n int) (text, middle string) {
	sum := sha256.Sum256(fmt.Append(nil, place, n))
	text = base32.StdEncoding.EncodeToString(sum[:20])
	return text, text[8:24]
}

// confide makes a tree that holds marked text in every place that a caller can put
// any, and returns all that must later be gone.
func confide(t *testing.T, h *harness.Host, n int) (s *harness.Session, secrets []string) {
	secret := func(place string) string {
		text, middle := findable(place, n)
		secrets = append(secrets, middle)
		return text
	}
	s = h.NewSession(messages.CreateRequest{
		RPCID: fmt.Sprint("create", n), Title: secret("title"), System: secret("system"), ExternalID: secret("external"),
		Metadata: fmt.Appendf(nil, `{"note": %q}`, secret("metadata")),
	})
	image := harness.Image(mock.PNG(n))
	image.Name = secret("name")
	// The text is long enough to be stored in chunks, and to bring about a snapshot.
	_, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{
		RPCID: secret("rpc"), Content: []messages.Part{harness.Text(secret("prompt") + filler(n, 300_000) + secret("end")), image},
	})
	require.NoError(t, err)
	s.AwaitIdle()
	child, err := h.StartSubagent(t.Context(), s.ID, messages.SubagentRequest{Content: []messages.Part{harness.Text(secret("child"))}})
	require.NoError(t, err)
	h.Session(child.ID).AwaitIdle()
	secrets = append(secrets, string(mock.PNG(n)))
	// Finding each one shows that the store hides none of them, and so that a search can be trusted.
	for _, text := range secrets {
		require.NotEmpty(t, harm.Holders(t, h.Dir, text), text)
	}
	return s, append(secrets, base64.StdEncoding.EncodeToString(mock.PNG(n)))
}

func TestADeletedSessionLeavesNoByte(t *testing.T) {
	for name, c := range map[string]struct{ before, after func(*harness.Host) }{
		"from the write-ahead log": {func(*harness.Host) {}, func(*harness.Host) {}},
		"from tables, through a stop": {(*harness.Host).Crash, func(h *harness.Host) {
			h.Stop()
			h.Start()
		}},
		"through a kill": {func(*harness.Host) {}, (*harness.Host).Crash},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, _ := prepare(t, "[sessions]\nerase_within = \"4s\"\n")
			h.Start()
			doomed, secrets := confide(t, h, 1)
			kept, others := confide(t, h, 2)
			doomed.Ask(harness.Text("shared"), harness.Image(mock.PNG(2)))
			c.before(h)
			require.NoError(t, h.Delete(t.Context(), doomed.ID))
			deleted := time.Now()
			c.after(h)
			awaitGone(t, h.Dir, secrets...)
			t.Logf("gone after %v", time.Since(deleted))

			h.Crash()
			require.Empty(t, harm.Holders(t, h.Dir, secrets...))
			for _, text := range others[:len(others)-1] {
				require.NotEmpty(t, harm.Holders(t, h.Dir, text), text)
			}
			require.Equal(t, "noted", kept.Ask(harness.Text("still here")).Text)
			require.Contains(t, run(t, h, 0, "verify"), "Verified 2 sessions")
		})
	}
}
