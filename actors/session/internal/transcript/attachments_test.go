package transcript

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestTheStateIsBoundedHoweverManyImagesWereCompactedAway(t *testing.T) {
	var transcript Transcript
	id := func(i int) string { return fmt.Sprintf("sha256:%064d", i) }
	for i := range 20_000 {
		seq := uint64(2*i + 1)
		image := messages.Image(messages.Ref{AttachmentID: id(i), MediaType: "image/png", Bytes: 1000, Width: 800, Height: 600})
		transcript.Apply(messages.Event{Seq: seq, Data: &messages.UserMessage{Source: messages.FromUser, Content: []messages.Block{image}}})
		if i%50 == 49 {
			transcript.Apply(messages.Event{Seq: seq + 1, Data: &messages.CompactionEnded{Through: seq, Summary: "s"}})
		}
	}
	state, err := messages.Marshal(&transcript)
	require.NoError(t, err)
	t.Logf("the transcript has %d bytes", len(state))
	assert.Less(t, len(state), 20<<10)
	assert.True(t, transcript.Forgot)
	assert.NotNil(t, transcript.Attachment(id(19_900)).Cites())
}

func TestAFileThatIsLargeForTheWindowIsGivenInPart(t *testing.T) {
	text := strings.Repeat("é", 10_000)
	file := messages.Attached(messages.Ref{AttachmentID: "id", Name: "a.txt", Characters: 10_000, Derived: new(messages.Derived)})
	file.Text = text
	var transcript Transcript
	transcript.Apply(messages.Event{Seq: 1, Data: &messages.UserMessage{Source: messages.FromUser, Content: []messages.Block{file}}})
	given := func(window int) string {
		p := transcript.Project(new(messages.ModelRequest), nil, messages.ModelInfo{ContextWindow: window}, Trial{})
		return messages.TextOf(p.Request.Messages[0].Content)
	}
	const start = "[The file \"a.txt\" (10,000 characters, id) begins:]\n"
	assert.Equal(t, start+text+"\n[End of the file.]", given(100_000))
	assert.Equal(t, start+text[:4000]+"\n[The file goes on. Use read_attachment to search it, or to read on at offset 2000.]", given(4000))
}
