package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"troupe/actors/session/internal/transcript"
)

func named(kind transcript.PartKind, prefix string, count int) (parts []transcript.Part) {
	for i := range count {
		parts = append(parts, transcript.Part{Kind: kind, Name: fmt.Sprint(prefix, i)})
	}
	return parts
}

func TestDiagnosis(t *testing.T) {
	parts := transcript.Parts{
		NewImages: named(transcript.Image, "new", 2), OldImages: named(transcript.Image, "old", 60),
		Unanswered: named(transcript.Text, "unanswered", 2), History: named(transcript.Text, "history", 1000), Tools: named(transcript.Tool, "tool", 100),
	}
	count := func(sent []string, prefixes ...string) (n int) {
		for _, name := range sent {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				n++
			}
		}
		return n
	}
	holds := func(names ...string) func([]string) bool {
		return func(sent []string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(sent, name) })
		}
	}
	for rule, c := range map[string]struct {
		refuses func(sent []string) bool
		outcome string
	}{
		"bad luck":           {holds(), "answered without 0"},
		"the new message":    {func([]string) bool { return true }, "gave up"},
		"a new image":        {holds("new1"), "answered without 1: new1"},
		"an earlier message": {holds("unanswered0"), "answered without 1: unanswered0"},
		"an old reply":       {holds("history777"), "answered without 1: history777"},
		"two tools":          {holds("tool3", "tool98"), "answered without 2: tool3 tool98"},
		"any image":          {func(sent []string) bool { return count(sent, "new", "old") > 0 }, "answered without 62"},
		"over 8 images":      {func(sent []string) bool { return count(sent, "new", "old") > 8 }, "answered without 60"},
		"over 64 tools":      {func(sent []string) bool { return count(sent, "tool") > 64 }, "gave up"},
		"a long history":     {func(sent []string) bool { return count(sent, "history") > 900 }, "compacted, answered without 0"},
		"a far too long one": {func(sent []string) bool { return count(sent, "history") > 10 }, "compacted, answered without 0"},
	} {
		var (
			d       Diagnosis
			outcome string
			calls   int
		)
		move := d.Begin(parts)
		for ; move.Action != GiveUp; calls++ {
			without := move.Without
			if move.Action == Compact {
				outcome = "compacted, "
			}
			if outcome != "" {
				without = slices.Concat(without, parts.History)
			}
			var sent []string
			for _, part := range d.allBut(without) {
				sent = append(sent, part.Name)
			}
			if move.Action != Experiment && !c.refuses(sent) {
				break
			}
			move = d.Next(!c.refuses(sent))
		}
		outcome += fmt.Sprint("answered without ", len(move.Without))
		if n := len(move.Without); n == 1 || n == 2 {
			outcome += ":"
			for _, part := range move.Without {
				outcome += " " + part.Name
			}
		}
		if move.Action == GiveUp {
			outcome = "gave up"
		}
		assert.Equal(t, c.outcome, outcome, rule)
		assert.LessOrEqual(t, calls, 2+MaxExperiments+4, rule)
	}
}

func TestConclusive(t *testing.T) {
	assert.True(t, Conclusive(1, 0))
	assert.True(t, Conclusive(6, 1.0/64))
	assert.False(t, Conclusive(29, 0.5))
	assert.True(t, Conclusive(30, 0.5))
}
