package registry

import (
	"context"

	"troupe/messages"
)

// Defaults for what one request to a model may hold.
const (
	DefaultMaxImages     = 100
	DefaultMaxImageBytes = 20 << 20
)

// Provider calls a model.
type Provider interface {
	// Stream makes one attempt: the session decides on retries. It calls delta
	// from its own goroutine as text and reasoning arrive, and neither changes nor
	// keeps the request. When ctx ends it closes the stream and returns. Any other
	// error should be a *[messages.Failure]; one that is not counts as a broken
	// stream. An empty reply is not an error here.
	//
	// A failed attempt costs tokens too. So beside an error, the reply holds the Usage
	// that the service had reported and the Content that had arrived. They serve only
	// to count the attempt, and the session estimates whatever is missing.
	Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error)
}

// Service says what a model is to its service.
type Service struct {
	// Provider is as OpenTelemetry's gen_ai.provider.name has it, such as "anthropic".
	Provider string
	// Model is the service's name for the model.
	Model string
}

// Model is a provider under a name. Limits that are 0 take their defaults, and
// an empty Origin is the name.
type Model struct {
	messages.ModelInfo
	Provider Provider
	// Service is optional, and names the model in traces.
	Service Service
	// Fallback names the models that take a step, in this order, while this one is down or rate limited.
	Fallback []string
}
