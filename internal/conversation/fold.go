// Package conversation is the one view of a log as a list of messages, in which each
// tool call holds its result. [Fold] says what each event does to that list, and
// [Page] reads a part of it from the store.
//
// The view is of all that was said and not rewound. A compaction changes what the model is sent, and not this.
package conversation

import (
	"slices"

	"troupe/messages"
)

// Fold builds messages from consecutive events. It may begin anywhere in a log, and
// ignores what belongs to a message from before that.
type Fold struct {
	// SessionID goes into the ids of replies.
	SessionID string
	Messages  []messages.Message
}

// Apply folds in the next event.
func (f *Fold) Apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.UserMessage:
		f.add(event, data.Content, messages.Message{
			ID: data.MessageID, Role: messages.RoleUser, Turn: data.Turn,
			Source: data.Source, Sender: data.Sender, RPCID: data.RPCID, ClientData: data.ClientData,
		})
	case *messages.AssistantMessage:
		f.add(event, data.Content, messages.Message{
			ID: replyID(f.SessionID, event.Seq), Role: messages.RoleAssistant, Turn: data.Turn,
			Step: data.Step, Model: data.Model, Usage: &data.Usage, Truncated: data.Truncated, Interrupted: data.Interrupted,
		})
	case *messages.ToolResult:
		f.finish(data)
	case *messages.SessionRewound:
		f.Messages = slices.DeleteFunc(f.Messages, func(message messages.Message) bool { return message.Seq >= data.Seq })
	case *messages.TurnEnded:
		f.setEnd(data)
	case *messages.TurnStarted:
		if data.Retry {
			// The turn that failed goes on.
			f.setEnd(nil)
		}
	default:
		// Other events are no part of the conversation. One that becomes so must be listed in kinds too.
	}
}

func (f *Fold) setEnd(end *messages.TurnEnded) {
	if len(f.Messages) > 0 {
		f.Messages[len(f.Messages)-1].End = end
	}
}

// kind says what a record of some type is to the fold, so that a reader decodes no other.
type kind int

const (
	ignored kind = iota
	addsMessage
	changesMessage
	removesMessages
)

var kinds = map[string]kind{
	messages.TypeOf(&messages.UserMessage{}):      addsMessage,
	messages.TypeOf(&messages.AssistantMessage{}): addsMessage,
	messages.TypeOf(&messages.ToolResult{}):       changesMessage,
	messages.TypeOf(&messages.TurnStarted{}):      changesMessage,
	messages.TypeOf(&messages.SessionRewound{}):   removesMessages,
	messages.TypeOf(&messages.TurnEnded{}):        changesMessage,
}

// replyID returns the id of the reply that the event at seq holds.
func replyID(sessionID string, seq uint64) string {
	return messages.ItemID(sessionID, messages.MessageItem, seq)
}

func (f *Fold) add(event messages.Event, content []messages.Block, message messages.Message) {
	message.Seq, message.Time, message.Content = event.Seq, event.Time, make([]messages.MessageBlock, len(content))
	for i, block := range content {
		// It means something only to the provider that wrote it.
		block.Replay = nil
		message.Content[i].Block = block
	}
	f.Messages = append(f.Messages, message)
}

// lastReply returns the only message that can have calls without results, or nil.
func (f *Fold) lastReply() *messages.Message {
	for i := range slices.Backward(f.Messages) {
		if f.Messages[i].Role == messages.RoleAssistant {
			return &f.Messages[i]
		}
	}
	return nil
}

func isOpenCall(block messages.MessageBlock) bool {
	return block.Type == messages.BlockToolCall && block.Result == nil
}

func (f *Fold) finish(result *messages.ToolResult) {
	reply := f.lastReply()
	if reply == nil {
		return
	}
	i := slices.IndexFunc(reply.Content, func(block messages.MessageBlock) bool { return isOpenCall(block) && block.CallID == result.CallID })
	if i >= 0 {
		reply.Content[i].Result = &messages.CallResult{Content: result.Content, IsError: result.IsError, Code: result.Code}
	}
}

func (f *Fold) hasOpenCall() bool {
	reply := f.lastReply()
	return reply != nil && slices.ContainsFunc(reply.Content, isOpenCall)
}
