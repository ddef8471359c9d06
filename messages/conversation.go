package messages

import (
	"encoding/json"
	"time"
)

// ConversationRequest asks for the last Limit messages of a conversation or, with
// Before, for those that precede the message with that id.
type ConversationRequest struct {
	Before string
	Limit  int
}

// MessagePage is a part of a conversation, oldest first. More says that earlier messages exist.
type MessagePage struct {
	Messages []Message `json:"messages"`
	More     bool      `json:"more"`
}

// Message is a message that the model was given, or one of its replies.
type Message struct {
	// ID is, for a user's message, the one under which it was accepted.
	ID   string `json:"id"`
	Role Role   `json:"role" enum:"user,assistant"`
	Turn int    `json:"turn"`
	// Seq and Time are those of the event that put the message in the conversation.
	Seq     uint64         `json:"seq"`
	Time    time.Time      `json:"time"`
	Content []MessageBlock `json:"content"`

	// These belong to the role user, and are as in [InboxItem].
	Source     Source          `json:"source,omitempty"`
	Sender     string          `json:"sender,omitempty"`
	RPCID      string          `json:"rpcId,omitempty"`
	ClientData json.RawMessage `json:"clientData,omitzero"`

	// These belong to a reply, and are as in [AssistantMessage].
	Step        int    `json:"step,omitzero"`
	Model       string `json:"model,omitempty"`
	Usage       *Usage `json:"usage,omitempty"`
	Truncated   bool   `json:"truncated,omitzero"`
	Interrupted bool   `json:"interrupted,omitzero"`

	// End is present on the last message of a turn that has ended.
	End *TurnEnded `json:"end,omitempty"`
}

// Blocks returns the message's content, without the results of its calls.
func (m *Message) Blocks() []Block {
	blocks := make([]Block, len(m.Content))
	for i := range blocks {
		blocks[i] = m.Content[i].Block
	}
	return blocks
}

// MessageBlock is a block of a [Message]. A tool call has its Result once it has finished.
type MessageBlock struct {
	Block
	Result *CallResult `json:"result,omitempty"`
}

// CallResult is what a tool call gave.
type CallResult struct {
	Content []Block  `json:"content"`
	IsError bool     `json:"isError"`
	Code    ToolCode `json:"code,omitempty"`
}

// Progress is how a conversation has moved on since the last Progress.
type Progress struct {
	// Unless From is 0, Messages take the place of all earlier ones whose Seq is From or more.
	// That is how a message comes, gains a result or an end, and leaves in a rewind.
	From     uint64
	Messages []Message
	// Draft is all that has come of the reply that is streaming. A failed attempt empties it.
	Draft []Block
	// Turn is the number of the latest turn, and End is nil unless that has ended.
	Turn int
	End  *TurnEnded
	// Questions are the open ones, those of descendants included. They are left out while the model is being called.
	Questions []Question
	// Resting says that a run has ended, and that nothing has come since to start another.
	Resting bool
}
