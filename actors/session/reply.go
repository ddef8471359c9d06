package session

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"troupe/messages"
)

var emptyReply = &messages.Failure{Kind: messages.FailureEmpty, Message: "the model's reply was empty"}

func saysSomething(content []messages.Block) bool {
	return slices.ContainsFunc(content, func(block messages.Block) bool {
		return block.Type == messages.BlockToolCall || block.Type == messages.BlockText && !isBlankText(block)
	})
}

// wellFormed returns a copy of a reply that the log takes, and gives back unchanged.
func wellFormed(content []messages.Block) []messages.Block {
	kept := make([]messages.Block, 0, len(content))
	for _, block := range content {
		if block.Type != messages.BlockText && block.Type != messages.BlockReasoning && !isCall(block) {
			continue
		}
		for _, text := range []*string{&block.Text, &block.Name, &block.Arguments} {
			*text = strings.ToValidUTF8(*text, "\uFFFD")
		}
		if block.Replay != nil && nesting(block.Replay) > maxNesting {
			block.Replay = nil
		}
		kept = append(kept, block)
	}
	return kept
}

// usageOr guesses where a provider reports nothing, so that the budget still binds.
func usageOr(usage messages.Usage, input int, output []messages.Block) (_ messages.Usage, estimated bool) {
	// No count may refill the budget, or overflow a sum.
	sane := func(n int64) int64 { return min(max(n, 0), math.MaxInt32) }
	usage = messages.Usage{InputTokens: sane(usage.InputTokens), OutputTokens: sane(usage.OutputTokens), CachedTokens: sane(usage.CachedTokens)}
	if usage != (messages.Usage{}) {
		return usage, false
	}
	return messages.Usage{InputTokens: int64(input), OutputTokens: int64(tokens(output))}, true
}

var callID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,40}$`)

// withCallIDs replaces the ids that some provider would refuse: missing, odd or used before.
// It changes content in place.
func (d *decision) withCallIDs(content []messages.Block) []messages.Block {
	if !slices.ContainsFunc(content, isCall) {
		return content
	}
	used := d.Transcript.callIDs()
	spare := 0
	for i := range content {
		if block := &content[i]; isCall(*block) {
			for !callID.MatchString(block.CallID) || used[block.CallID] {
				spare++
				block.CallID = fmt.Sprintf("call_%d_%d", d.Seq+1, spare)
			}
			used[block.CallID] = true
		}
	}
	return content
}
