package messages

import "encoding/json"

// RewindRequest takes a message and all after it out of an idle session's conversation.
// With Content or Resend, a new message takes its place: both happen, or neither does.
type RewindRequest struct {
	RPCID     string `json:"rpcId,omitempty"`
	MessageID string `json:"messageId"`
	// Content is the new message, which edits the old one.
	Content []Part `json:"content,omitzero"`
	// ClientData goes with Content, and is as in [PromptRequest].
	ClientData json.RawMessage `json:"clientData,omitzero"`
	// Resend sends a caller's message again as it was, so that the model answers it anew.
	Resend bool `json:"resend,omitzero"`
}

// Rewound says that a rewind is durable. Seq is that of its session/rewound event.
type Rewound struct {
	Seq uint64 `json:"seq"`
	// Accepted is the new message, if there is one.
	Accepted *Accepted `json:"accepted,omitempty"`
}

// SessionRewound takes a message and all after it out of the conversation. They stay in the log.
type SessionRewound struct {
	MessageID string `json:"messageId"`
	// Seq is that of the event that put the message in the conversation.
	Seq uint64 `json:"seq"`
	// Previous is the seq of the log's rewind before this one, so that a reader finds them all from [Session.RewindSeq].
	Previous uint64 `json:"previous,omitzero"`
}

// Rewind is a [RewindRequest] whose message was found in the log, and is answered with [Rewound].
type Rewind struct {
	To SessionRewound `json:"to"`
	// Then is the message that takes its place, if any.
	Then *Prompt `json:"then,omitempty"`
}

func (*Rewind) request() {}
