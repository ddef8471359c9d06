// Package standin lets the examples run without a model service. A [Script] is
// also the smallest possible [registry.Provider].
package standin

import (
	"context"
	"os"

	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
)

// Usage describes the flag whose value goes to [Or].
const Usage = "a real model, as `PROVIDER/NAME`, with the provider's usual key variable set"

// Or returns the catalogue's model of that name or, without a name, the fallback.
func Or(name string, fallback registry.Model) (registry.Model, error) {
	if name == "" {
		return fallback, nil
	}
	return provider.FromCatalog(name, os.Getenv)
}

// Script works out a reply from the conversation so far.
type Script func(history []messages.ModelMessage) []messages.Block

// Model returns the script as a model.
func (s Script) Model() registry.Model {
	return registry.Model{ModelInfo: messages.ModelInfo{Name: "stand-in"}, Provider: s}
}

// Stream replies in one piece.
func (s Script) Stream(_ context.Context, request *messages.ModelRequest, _ func(messages.Delta)) (messages.ModelReply, error) {
	return messages.ModelReply{Content: s(request.Messages)}, nil
}

// Call returns a call of a tool.
func Call(tool, arguments string) messages.Block {
	return messages.Block{Type: messages.BlockToolCall, Name: tool, Arguments: arguments}
}
