package client

import (
	"context"

	"troupe/messages"
)

// AskFor sends text as a follow-up with the schema of T, and waits for the value, which
// may take the whole run. A run that gives none, or that asks a question, is an error.
func AskFor[T any](ctx context.Context, c *Client, id, text string) (T, error) {
	var none T
	request, err := messages.PromptFor[T](text)
	if err != nil {
		return none, err
	}
	answer, err := c.PromptAndWait(ctx, id, request)
	if err == nil && answer.Interim() {
		// A repeat with the same rpcId only waits.
		answer, err = c.PromptAndWaitForRun(ctx, id, request)
	}
	if err != nil {
		return none, err
	}
	return messages.OutputOf[T](answer)
}
