// Package ollama notices when Ollama has dropped the start of a request.
//
// Ollama answers a request that is too long as if nothing were wrong. It first drops
// the oldest messages. If the last one alone is too long, it cuts the prompt to half
// of its window and two or three tokens, or in older versions to the whole window.
// The only sign is the count of input tokens, which covers cached ones too.
package ollama

import (
	"context"
	"fmt"
	"math/bits"
	"strings"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

// minWindow is the smallest window that Ollama has had by default.
const minWindow = 2048

// Guard is a provider that fails a reply to a request that was cut.
type Guard struct {
	Client  *wire.Client
	Options wire.Options
}

// Stream implements registry.Provider.
func (g *Guard) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	reply, err := g.Client.Stream(ctx, request, delta)
	if err != nil {
		return reply, err
	}
	read := int(reply.Usage.InputTokens)
	window := g.exceededWindow(ctx, request, read)
	if window == 0 {
		// An ended context may be why the server could not be asked.
		return reply, ctx.Err()
	}
	return reply, &messages.Failure{Kind: messages.FailureOverflow, Window: window, Message: fmt.Sprintf(
		"Ollama read only %d tokens and dropped the start of the request, because its context window is %d tokens; "+
			"raise OLLAMA_CONTEXT_LENGTH where Ollama runs, and set the model's context_window to the same", read, window)}
}

// exceededWindow returns the server's window if the request was cut to fit it, or else 0.
// A low count is no proof by itself: a chat template may leave things out, and a few
// versions did not count cached tokens. So the count must be one that a cut leaves,
// or the request must be too long for the window that the server names.
func (g *Guard) exceededWindow(ctx context.Context, request *messages.ModelRequest, read int) int {
	// Windows are mostly powers of two, which gives Ollama away behind any address.
	guess := 1 << bits.Len(uint(read))
	halved := guess >= minWindow && isHalfOf(guess, read)
	if read == 0 || !halved && !g.Options.Profile.DropsStart {
		return 0
	}
	sent := leastTokens(request)
	switch {
	case sent <= read:
		return 0
	case halved:
		return guess
	}
	switch window := g.loadedWindow(ctx); {
	case window >= read && (sent > window || isHalfOf(window, read)):
		return window
	case window == 0 && read >= minWindow && read == guess/2:
		// The versions that cut to the whole window do not name it.
		return read
	}
	return 0
}

func isHalfOf(window, read int) bool { return read == window/2+2 || read == window/2+3 }

// loadedWindow asks the server for the window of the model that it has just run. It
// returns 0 if the server does not say.
func (g *Guard) loadedWindow(ctx context.Context) int {
	var loaded struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	root := *g.Options.BaseURL
	root.Path, root.RawPath = strings.TrimSuffix(strings.TrimRight(root.Path, "/"), "/v1")+"/api/ps", ""
	if g.Client.Get(ctx, &root, &loaded) != nil {
		return 0
	}
	for _, model := range loaded.Models {
		if strings.EqualFold(model.Name, g.Options.Model) || strings.EqualFold(model.Name, g.Options.Model+":latest") {
			return model.Window
		}
	}
	return 0
}
