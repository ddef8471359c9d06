package transcript

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestReasoningGoesBackToItsOriginInEitherForm(t *testing.T) {
	const origin = "anthropic:127.0.0.1:8081:small-1"
	model := messages.ModelInfo{Name: "m", Origin: messages.OpaqueOrigin(origin)}
	for logged, blocks := range map[string]int{origin: 2, model.Origin: 2, "anthropic:127.0.0.1:8082:small-1": 1} {
		var transcript Transcript
		for i, data := range []messages.Payload{
			&messages.UserMessage{Source: messages.FromUser, Content: []messages.Block{messages.Text("hello")}},
			&messages.AssistantMessage{Origin: logged, Content: []messages.Block{{Type: messages.BlockReasoning, Text: "hm"}, messages.Text("hi")}},
		} {
			transcript.Apply(messages.Event{Seq: uint64(i + 1), Data: data})
		}
		request := transcript.Project(&messages.ModelRequest{}, nil, model, Trial{}).Request
		require.Len(t, request.Messages[1].Content, blocks, logged)
	}
}
