package conversation

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestProgressAddsUpToTheConversationWheneverItIsTaken(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := randomLog(random, 10)
		before, err := Page(t.Context(), l, l.head(), "", 1000)
		require.NoError(t, err)
		l.add(&messages.SessionRewound{Seq: before.Messages[random.IntN(len(before.Messages))].Seq})
		l.addTurns(random, 5)

		var shown []messages.Message
		live := NewLive(sessionID)
		for i, record := range l.records {
			require.NoError(t, live.Apply(record))
			if random.IntN(3) > 0 && i < len(l.records)-1 {
				continue
			}
			if progress := live.Take(); progress.From != 0 {
				shown = slices.DeleteFunc(shown, func(message messages.Message) bool { return message.Seq >= progress.From })
				shown = append(shown, progress.Messages...)
			}
			require.LessOrEqual(t, len(live.fold.Messages), 2)
		}
		whole, err := Page(t.Context(), l, l.head(), "", 1000)
		require.NoError(t, err)
		require.Equal(t, whole.Messages, shown, "seed %d", seed)
	}
}

func TestADraftSurvivesARepeatAndNotARetry(t *testing.T) {
	live := NewLive(sessionID)
	draftAfter := func(events ...messages.Payload) []messages.Block {
		for _, data := range events {
			record, _ := messages.NewEvent(0, time.Time{}, data).Record()
			require.NoError(t, live.Apply(record))
		}
		return live.Take().Draft
	}
	require.Equal(t, []messages.Block{messages.Text("one two"), {Type: messages.BlockToolCall, Name: "look", Arguments: `{"a":1}`}}, draftAfter(
		&messages.AssistantDelta{Text: "one"}, &messages.ToolDelta{Name: "look", Arguments: `{"a"`},
		&messages.AssistantDelta{Text: "one t"}, &messages.AssistantDelta{Offset: 5, Text: "wo"}, &messages.ToolDelta{Name: "look", Offset: 4, Arguments: ":1}"},
	))
	require.Equal(t, []messages.Block{messages.Text("new")}, draftAfter(&messages.StepRetried{}, &messages.AssistantDelta{Text: "new"}))
}
