package conversation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/messages"
)

const sessionID = "ses_aaaaaaaaaaaaaaaaaaaa"

// memoryLog is a store that has one session's events, and counts those that are read.
type memoryLog struct {
	store.Store
	records []messages.Record
	read    int
	// rewind is the seq of the latest.
	rewind uint64
}

func (l *memoryLog) Events(_ context.Context, _ messages.Key, after, through uint64, _ int) ([]messages.Record, error) {
	l.read += int(through - after)
	return l.records[after:through], nil
}

func (l *memoryLog) head() store.Head {
	return store.Head{Key: messages.Key{ID: sessionID}, Seq: uint64(len(l.records)), Summary: fmt.Appendf(nil, `{"rewindSeq":%d}`, l.rewind)}
}

func (l *memoryLog) add(events ...messages.Payload) {
	for _, data := range events {
		if rewound, ok := data.(*messages.SessionRewound); ok {
			rewound.Previous, l.rewind = l.rewind, l.head().Seq+1
		}
		record, _ := messages.NewEvent(l.head().Seq+1, time.Unix(0, 0).UTC(), data).Record()
		l.records = append(l.records, record)
	}
}

// accept logs a message's arrival, and returns the event that claims it.
func (l *memoryLog) accept(turn int) *messages.UserMessage {
	id := messages.ItemID(sessionID, messages.MessageItem, l.head().Seq+1)
	l.add(&messages.InboxAdded{MessageID: id})
	return &messages.UserMessage{Turn: turn, MessageID: id, Content: []messages.Block{messages.Text(id)}}
}

// randomLog has messages that wait through a turn, notes between a call and its result, and turns that are retried.
func randomLog(random *rand.Rand, turns int) *memoryLog {
	l := &memoryLog{}
	l.addTurns(random, turns)
	return l
}

func (l *memoryLog) addTurns(random *rand.Rand, turns int) {
	next := l.accept(1)
	for turn := 1; turn <= turns; turn++ {
		l.add(&messages.TurnStarted{Turn: turn}, next)
		next = l.accept(turn + 1)
		for range random.IntN(3) {
			id := fmt.Sprint("call", l.head().Seq)
			l.add(&messages.AssistantMessage{Turn: turn, Content: []messages.Block{{Type: messages.BlockToolCall, CallID: id, Replay: []byte(`"secret"`)}}})
			if random.IntN(2) == 0 {
				l.add(l.accept(turn))
			}
			l.add(&messages.ToolResult{Turn: turn, CallID: id, Content: []messages.Block{messages.Text(id)}})
		}
		if random.IntN(4) == 0 {
			l.add(&messages.TurnEnded{Turn: turn, Reason: messages.EndError}, &messages.TurnStarted{Turn: turn, Retry: true})
		}
		l.add(&messages.AssistantMessage{Turn: turn, Content: []messages.Block{messages.Text("done")}}, &messages.TurnEnded{Turn: turn, Reason: messages.EndCompleted})
	}
}

func TestPagesOfAnySizeJoinToTheWholeConversation(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := randomLog(random, 20)
		whole, err := Page(t.Context(), l, l.head(), "", 1000)
		require.NoError(t, err)
		require.False(t, whole.More)
		ends := 0
		for _, message := range whole.Messages {
			if block := message.Content[0]; block.Type == messages.BlockToolCall {
				require.Equal(t, block.CallID, messages.TextOf(block.Result.Content))
				require.Nil(t, block.Replay)
			}
			if message.End != nil {
				require.Equal(t, messages.EndCompleted, message.End.Reason)
				ends++
			}
		}
		require.Equal(t, 20, ends)

		var joined []messages.Message
		for before, more := "", true; more; {
			limit := 1 + random.IntN(4)
			page, err := Page(t.Context(), l, l.head(), before, limit)
			require.NoError(t, err)
			require.True(t, len(page.Messages) == limit || !page.More)
			joined, before, more = append(page.Messages, joined...), page.Messages[0].ID, page.More
		}
		require.Equal(t, whole.Messages, joined, "seed %d", seed)
	}
}

func idsBefore(list []messages.Message, seq uint64) (ids []string) {
	for _, message := range list {
		if message.Seq < seq {
			ids = append(ids, message.ID)
		}
	}
	return ids
}

func TestPagesRunsAndTheFoldAgreeOnWhatIsRewound(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		l, fold, folded := &memoryLog{}, &Fold{SessionID: sessionID}, 0
		catchUp := func() {
			require.NoError(t, apply(fold, l.records[folded:]))
			folded = len(l.records)
		}
		var gone []messages.Message
		for range 6 {
			l.addTurns(random, 1+random.IntN(8))
			catchUp()
			kept := random.IntN(len(fold.Messages))
			gone = append(gone, fold.Messages[kept+random.IntN(len(fold.Messages)-kept)])
			l.add(&messages.SessionRewound{Seq: fold.Messages[kept].Seq})
			catchUp()
			require.Len(t, fold.Messages, kept)

			var joined []messages.Message
			for before, more := "", kept > 0; more; {
				page, err := Page(t.Context(), l, l.head(), before, 1+random.IntN(9))
				require.NoError(t, err)
				joined, before, more = append(page.Messages, joined...), page.Messages[0].ID, page.More
			}
			require.Equal(t, append([]messages.Message(nil), fold.Messages...), joined, "seed %d", seed)
		}

		var inRuns []messages.Message
		for _, run := range collected(t, Runs(t.Context(), l, l.head(), 0, false)) {
			inRuns = append(inRuns, collected(t, RunMessages(t.Context(), l, l.head(), run))...)
		}
		require.Equal(t, idsBefore(fold.Messages, l.head().Seq), idsBefore(inRuns, l.head().Seq), "seed %d", seed)
		for _, cursor := range gone {
			page, err := Page(t.Context(), l, l.head(), cursor.ID, 1000)
			require.NoError(t, err)
			require.Equal(t, idsBefore(fold.Messages, cursor.Seq), idsBefore(page.Messages, l.head().Seq), "seed %d", seed)
		}
	}
}

func TestAPageReadsNoMoreOfALongLog(t *testing.T) {
	for _, turns := range []int{100, 5000} {
		l := randomLog(rand.New(rand.NewPCG(1, 0)), turns)
		last, err := Page(t.Context(), l, l.head(), "", 20)
		require.NoError(t, err)
		early := messages.ItemID(sessionID, messages.MessageItem, 4)
		for _, before := range []string{last.Messages[0].ID, early} {
			_, err = Page(t.Context(), l, l.head(), before, 20)
			require.NoError(t, err)
		}
		t.Logf("three pages of a log of %d events read %d", len(l.records), l.read)
		require.LessOrEqual(t, l.read, 512)
	}
}

func TestAnIDThatIsNotInTheConversationIsRefused(t *testing.T) {
	l := randomLog(rand.New(rand.NewPCG(1, 0)), 3)
	removed, waiting := l.accept(4), l.accept(4)
	l.add(&messages.InboxRemoved{MessageID: removed.MessageID})
	for _, id := range []string{"7", "msg_other_1", replyID(sessionID, 0), replyID(sessionID, 2), replyID(sessionID, 9999), removed.MessageID, waiting.MessageID} {
		_, err := Page(t.Context(), l, l.head(), id, 1)
		require.Equal(t, messages.MessageNotFound, messages.CodeOf(err), id)
	}
}
