package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"troupe/internal/provider/wire"
	"troupe/internal/toolschema"
	"troupe/messages"
	"troupe/registry"
)

// adapting is a provider whose requests have their tools' schemas in the form that
// its service takes. Sessions and tools see only the tools' own names for properties.
type adapting struct {
	registry.Provider
	rules toolschema.Rules
	// maxTools is what the service is known to take in one request, or 0. A request
	// with more is still sent, since many servers that speak its API have no limit.
	maxTools int
}

func adapt(provider registry.Provider, api string, profile wire.Profile) adapting {
	a := adapting{Provider: provider, rules: profile.Schemas}
	a.rules.PlainNames = a.rules.PlainNames || api == Anthropic
	if api == OpenAI {
		a.maxTools = profile.MaxChatTools
	}
	return a
}

// Stream implements [registry.Provider].
func (a adapting) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	adapted, renaming := toolschema.AdaptRequest(request, a.rules)
	reply, err := a.Provider.Stream(ctx, adapted, delta)
	if adapted.OutputSchema != nil && isBadRequest(err) {
		// Only some models of a service have a schema mode, and each has limits that it does not
		// publish. Without the mode, the model still has the schema in its prompt.
		adapted.OutputSchema = nil
		reply, err = a.Provider.Stream(ctx, adapted, delta)
	}
	renaming.Restore(reply.Content)
	if failure, ok := errors.AsType[*messages.Failure](err); ok && failure.Kind == messages.FailureRequest && a.tooMany(len(adapted.Tools)) {
		failure = new(*failure)
		// A server without a limit may refuse for another reason, which a diagnosis can find.
		failure.Final = strings.Contains(strings.ToLower(failure.Message), "tool")
		failure.Message += fmt.Sprintf(" (the request has %d tools, and this API takes %d; choose fewer with the session's allowedTools)", len(adapted.Tools), a.maxTools)
		return reply, failure
	}
	return reply, err
}

func isBadRequest(err error) bool {
	failure, ok := errors.AsType[*messages.Failure](err)
	return ok && failure.Kind == messages.FailureRequest && failure.Status != 0
}

func (a adapting) tooMany(tools int) bool { return a.maxTools > 0 && tools > a.maxTools }

// MaxTools implements [registry.ToolReviewer].
func (a adapting) MaxTools() int { return a.maxTools }

// ReviewTool implements [registry.ToolReviewer].
func (a adapting) ReviewTool(spec messages.ToolSpec) (mended []string, err error) {
	adapted := toolschema.Adapt(spec.InputSchema, a.rules)
	return slices.Clone(adapted.Mended), adapted.Err
}
