package transcript

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"troupe/messages"
)

func TestACallIDIsNotUsedAgainAfterACompaction(t *testing.T) {
	var transcript Transcript
	reply := func(seq uint64, id string) string {
		content := transcript.Clean([]messages.Block{{Type: messages.BlockToolCall, CallID: id, Name: "pay"}}, seq)
		transcript.Apply(messages.Event{Seq: seq, Data: &messages.AssistantMessage{Content: content}})
		return content[0].CallID
	}
	assert.Equal(t, "call_0", reply(1, "call_0"))
	transcript.Apply(messages.Event{Seq: 2, Data: &messages.CompactionEnded{Through: 1, Summary: "It paid."}})
	assert.Equal(t, "call_3_1", reply(3, "call_0"))
	assert.Equal(t, "call_Qm3xT8vLp2Zr7Kd9Wf4Hs6Nb", reply(4, "call_Qm3xT8vLp2Zr7Kd9Wf4Hs6Nb"))
}
