package conversation

import (
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func collected[T any](t *testing.T, values iter.Seq2[T, error]) (all []T) {
	for value, err := range values {
		require.NoError(t, err)
		all = append(all, value)
	}
	return all
}

// addRuns logs runs of each kind: of a version without runs, of several turns, cut off by a fork, and last one that is open.
func (l *memoryLog) addRuns(random *rand.Rand, count int) (starts []uint64) {
	l.add(&messages.SessionCreated{})
	for run := 1; run <= count; run++ {
		kind := random.IntN(4)
		for turn := range 1 + kind%3 {
			claim := l.accept(turn)
			if turn == 0 {
				starts = append(starts, l.head().Seq+1)
			}
			l.add(&messages.TurnStarted{}, claim)
			for range random.IntN(30) {
				l.add(&messages.AssistantMessage{Content: []messages.Block{{Type: messages.BlockToolCall, CallID: "a"}}}, l.accept(turn), &messages.ToolResult{CallID: "a"})
			}
			if run == count {
				return starts
			}
			l.add(&messages.AssistantMessage{}, &messages.TurnEnded{Run: min(kind, 1) * run})
		}
		if kind == 1 {
			l.add(&messages.SessionCreated{})
		} else if kind > 1 {
			l.add(&messages.RunEnded{Run: run})
		}
	}
	return starts
}

func TestRunsInEitherOrderHoldTheWholeConversation(t *testing.T) {
	for seed := range uint64(20) {
		random, l := rand.New(rand.NewPCG(seed, 0)), &memoryLog{}
		starts := l.addRuns(random, random.IntN(7))
		runs := collected(t, Runs(t.Context(), l, l.head(), 0, false))
		require.Len(t, runs, len(starts), "seed %d", seed)
		latestFirst := collected(t, Runs(t.Context(), l, l.head(), 0, true))
		slices.Reverse(latestFirst)
		require.Equal(t, runs, latestFirst, "seed %d", seed)

		var joined []messages.Message
		for i, run := range runs {
			require.Equal(t, starts[i], run.Seq)
			require.Equal(t, i == len(runs)-1, run.End == nil)
			require.Equal(t, runs[i:], collected(t, Runs(t.Context(), l, l.head(), run.Seq, false)))
			require.Len(t, collected(t, Runs(t.Context(), l, l.head(), run.Seq, true)), i+1)
			require.Empty(t, collected(t, Runs(t.Context(), l, l.head(), run.Seq+1, i%2 == 0)))
			joined = append(joined, collected(t, RunMessages(t.Context(), l, l.head(), run))...)
		}
		whole := &Fold{SessionID: sessionID}
		require.NoError(t, apply(whole, l.records))
		require.Equal(t, whole.Messages, joined, "seed %d", seed)
	}
}
