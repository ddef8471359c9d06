package troupetest

import (
	"context"

	"troupe/messages"
	"troupe/registry"
)

// Script is a model that works out each reply from the conversation so far. Sessions
// call it concurrently. If it returns nothing, the turn fails at once.
type Script func(history []messages.ModelMessage) []messages.Block

// Replies returns a script that gives one block for each reply, in order. It finds
// its place by counting the replies in the history, so each session gets them all.
func Replies(replies ...messages.Block) Script {
	return func(history []messages.ModelMessage) []messages.Block {
		given := 0
		for _, message := range history {
			if message.Role == messages.RoleAssistant {
				given++
			}
		}
		if given >= len(replies) {
			return nil
		}
		return []messages.Block{replies[given]}
	}
}

// Call returns a block that calls a tool, with its arguments as JSON.
func Call(tool, arguments string) messages.Block {
	return messages.Block{Type: messages.BlockToolCall, Name: tool, Arguments: arguments}
}

// Model returns the script as a model named "stand-in".
func (s Script) Model() registry.Model {
	return registry.Model{ModelInfo: messages.ModelInfo{Name: "stand-in"}, Provider: s}
}

// Stream implements [registry.Provider]. It streams the reply's text in one piece.
func (s Script) Stream(_ context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	content := s(request.Messages)
	if len(content) == 0 {
		return messages.ModelReply{}, &messages.Failure{Kind: messages.FailureRefused, Final: true, Message: "the script has no reply to this request"}
	}
	if text := messages.TextOf(content); text != "" {
		delta(messages.Delta{Text: text})
	}
	return messages.ModelReply{Content: content}, nil
}
