package troupe

import (
	"context"

	"troupe/messages"
)

// AskFor sends text as a follow-up with the schema of T, and waits for the value, which
// may take the whole run. A run that gives none, or that asks a question, is an error.
func AskFor[T any](ctx context.Context, t *Tenant, id, text string) (T, error) {
	var none T
	request, err := messages.PromptFor[T](text)
	if err != nil {
		return none, err
	}
	accepted, err := t.Prompt(ctx, id, request)
	if err != nil {
		return none, err
	}
	// A later prompt may prolong the run, so the turn's value comes first.
	answer, err := t.Await(ctx, id, accepted)
	if err == nil && answer.Interim() {
		answer, err = t.AwaitRun(ctx, id, accepted)
	}
	if err != nil {
		return none, err
	}
	return messages.OutputOf[T](answer)
}
