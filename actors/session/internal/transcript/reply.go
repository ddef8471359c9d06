package transcript

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

// SaysSomething reports whether a reply has text or a tool call.
func SaysSomething(content []messages.Block) bool {
	return slices.ContainsFunc(content, func(block messages.Block) bool {
		return block.Type == messages.BlockToolCall || block.Type == messages.BlockText && !blocks.IsBlankText(block)
	})
}

// Clean returns a copy of a reply that the log takes, and gives back unchanged.
// seq is that of the event that will hold it.
func (t *Transcript) Clean(content []messages.Block, seq uint64) []messages.Block {
	kept := make([]messages.Block, 0, len(content))
	for _, block := range content {
		switch block.Type {
		case messages.BlockText, messages.BlockReasoning, messages.BlockToolCall:
			for _, text := range []*string{&block.Text, &block.Name, &block.Arguments} {
				*text = strings.ToValidUTF8(*text, "\uFFFD")
			}
			if block.Replay != nil && !blocks.Embeddable(block.Replay) {
				block.Replay = nil
			}
			kept = append(kept, block)
		case messages.BlockImage, messages.BlockFile:
			// Only admission makes a reference, so a model's is dropped.
		}
	}
	if slices.ContainsFunc(kept, blocks.IsCall) {
		t.fixCallIDs(kept, seq)
	}
	return kept
}

// UsageOr guesses each count that a provider did not report, so that the budget still binds.
func UsageOr(usage messages.Usage, input int, output []messages.Block) (_ messages.Usage, estimated bool) {
	// No count may refill the budget, or overflow a sum.
	sane := func(n int64) int64 { return min(max(n, 0), math.MaxInt32) }
	usage = messages.Usage{
		InputTokens: sane(usage.InputTokens), OutputTokens: sane(usage.OutputTokens),
		CachedTokens: sane(usage.CachedTokens), CacheWriteTokens: sane(usage.CacheWriteTokens),
	}
	if usage.InputTokens == 0 {
		usage.InputTokens, estimated = int64(input), true
	}
	if usage.OutputTokens == 0 && len(output) > 0 {
		usage.OutputTokens, estimated = int64(Tokens(output)), true
	}
	return usage, estimated
}

var callID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,40}$`)

// minRandomID is the length from which an id is taken to be random, and no count such as call_0.
const minRandomID = 20

// fixCallIDs replaces the ids that some provider would refuse: missing, odd or used before.
// Tools also rely on an id being new, so one that may have been compacted or rewound away is replaced too.
func (t *Transcript) fixCallIDs(content []messages.Block, seq uint64) {
	used := make(map[string]bool, t.calls())
	for i := range t.Entries {
		for _, result := range t.Entries[i].Results {
			used[result.CallID] = true
		}
	}
	spare := 0
	for i := range content {
		if block := &content[i]; blocks.IsCall(*block) {
			if (t.Summary != "" || len(t.Gaps) > 0) && len(block.CallID) < minRandomID {
				block.CallID = ""
			}
			for !callID.MatchString(block.CallID) || used[block.CallID] {
				spare++
				block.CallID = fmt.Sprintf("call_%d_%d", seq, spare)
			}
			used[block.CallID] = true
		}
	}
}
