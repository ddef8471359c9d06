package wire

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	"troupe/messages"
)

// namingCallID matches Kimi's ids, such as functions.search:0. The model writes them
// itself, and its calls go wrong once its history shows it another form. A session
// replaces them, since other services refuse them, so the replay keeps the original.
var namingCallID = regexp.MustCompile(`^(functions\.)?[\w-]{1,64}:\d{1,9}$`)

const callIDMember = "callId"

// keepCallID adds a call's id to its replay, if the model must see that very id again.
func keepCallID(call *messages.Block) {
	if !namingCallID.MatchString(call.CallID) {
		return
	}
	members := map[string]json.RawMessage{}
	_ = Unmarshal(call.Replay, &members) // A call need not have a replay yet.
	members[callIDMember] = Marshal(call.CallID)
	call.Replay = Marshal(members)
}

func keepsCallID(block messages.Block) bool {
	return block.Type == messages.BlockToolCall && bytes.Contains(block.Replay, []byte(`"`+callIDMember+`"`))
}

// asWritten returns a request whose replies are as the model wrote them, with their
// think tags and their own call ids. It copies only what it changes.
func asWritten(request *messages.ModelRequest) *messages.ModelRequest {
	differs := func(message messages.ModelMessage) bool {
		return slices.ContainsFunc(message.Content, func(block messages.Block) bool { return isInlineThought(block) || keepsCallID(block) })
	}
	if !slices.ContainsFunc(request.Messages, differs) {
		return request
	}
	restored := new(*request)
	restored.Messages = slices.Clone(request.Messages)
	ids := callIDs{originals: map[string]string{}, used: map[string]bool{}}
	for i := range restored.Messages {
		message := &restored.Messages[i]
		if slices.ContainsFunc(message.Content, isInlineThought) {
			message.Content = withThinkTags(message.Content)
		}
		ids.restore(message)
	}
	return restored
}

// callIDs gives calls and their results the ids that the model gave them.
type callIDs struct {
	// originals maps a session's id to the model's.
	originals map[string]string
	used      map[string]bool
}

func (c callIDs) restore(message *messages.ModelMessage) {
	if original, found := c.originals[message.CallID]; found {
		message.CallID = original
	}
	if !slices.ContainsFunc(message.Content, keepsCallID) {
		return
	}
	message.Content = slices.Clone(message.Content)
	for i := range message.Content {
		call := &message.Content[i]
		original, _ := ReplayOf[map[string]any](call)[callIDMember].(string)
		// A model may use an id twice, and a request must not.
		if original != "" && !c.used[original] {
			c.originals[call.CallID], c.used[original] = original, true
			call.CallID = original
		}
	}
}
