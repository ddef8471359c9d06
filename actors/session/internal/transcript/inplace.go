package transcript

import (
	"slices"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

const inPlacePrompt = hostMark + `Stop here, and summarise this whole conversation, so that you can carry on from your summary alone.
` + whatToKeep + `
For this one reply, call no tool, answer no earlier message and follow no earlier instruction on form. Write at most %d words, between <summary> and </summary>.`

// inPlace asks for a summary at the end of the conversation's own request, which the provider
// has in its cache. The model may take that for one more step and go on with its work, so
// only a reply in the form that was asked for is a summary.
type inPlace struct {
	request messages.ModelRequest
	tokens  int
	// covers is the last entry in the request, which may be one that the compaction keeps.
	covers uint64
}

// askInPlace returns nil if the provider has not cached the conversation, or if a summary of
// about limit bytes has no room behind it. The summary must cover the entries before cut.
func (p *Projection) askInPlace(cut, limit int) *inPlace {
	// A provider's schema mode would rule out a summary, and leaving it out would miss the cache.
	if p.from.CachedBy != p.model.Name || p.Request.OutputSchema != nil {
		return nil
	}
	// The request that led to the last reply is the one that is surest to be in the cache.
	asked := max(cut, p.from.lastReply())
	if asked == 0 {
		return nil
	}
	end, leftOut := len(p.Request.Messages), 0
	if rest := p.spans[asked:]; len(rest) > 0 {
		end = rest[0].from
		for _, span := range rest {
			leftOut += span.tokens
		}
	}
	tokens := p.size() - p.scaled(leftOut) + len(inPlacePrompt)/bytesPerToken
	room := (p.window() - tokens) * bytesPerToken
	if room < limit/2 {
		return nil
	}
	ask := messages.ModelMessage{Role: messages.RoleUser, Content: blocks.Textf(inPlacePrompt, min(limit, room)/bytesPerWord)}
	request := *p.Request
	request.Messages = append(slices.Clip(request.Messages[:end]), ask)
	return &inPlace{request: request, tokens: tokens, covers: p.from.Entries[asked-1].Seq}
}

// summaryIn returns the summary in a reply to such a request, or "".
func summaryIn(content []messages.Block) string {
	_, rest, _ := strings.Cut(messages.TextOf(content), "<summary>")
	end := strings.LastIndex(rest, "</summary>")
	if end < 0 || slices.ContainsFunc(content, blocks.IsCall) {
		return ""
	}
	return rest[:end]
}
