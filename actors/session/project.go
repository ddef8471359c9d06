package session

import (
	"slices"
	"strings"

	"troupe/messages"
)

const (
	bytesPerToken = 4
	// messageTokens is the framing of a message or block.
	messageTokens = 4
	// Providers charge a base price for an image, and shrink a large one.
	minImageTokens = 85
	maxImageTokens = 1600
	pixelsPerToken = 750
	// assumedWindow stands in for a window that is unknown. It is as large as any
	// model's, and only keeps a transcript from growing without end.
	assumedWindow = 2_000_000
)

// projection is a request with what is known of its size. Making one changes nothing.
type projection struct {
	request *messages.ModelRequest
	model   messages.ModelInfo
	// spans has one element for each entry of the transcript.
	spans []span
	// fixed estimates the tokens of the system prompt and tools, and history the
	// rest, of which summary is a part.
	fixed, history, summary int
	// reported is the provider's last count, plus the estimate of what came after.
	reported int
	// images are those that are sent; overBudget are those that the model's limits keep out.
	images     []messages.Ref
	overBudget []occurrence
}

// span locates an entry's messages in the request.
type span struct{ from, to, tokens int }

func (p *projection) estimate() int { return p.fixed + p.history }

// size is the larger of the two counts.
func (p *projection) size() int { return max(p.estimate(), p.reported) }

func (p *projection) window() int { return windowOf(p.model) }

func windowOf(model messages.ModelInfo) int {
	if model.ContextWindow > 0 {
		return model.ContextWindow
	}
	return assumedWindow
}

// crowded reports whether the request fills 80% of the window.
func (p *projection) crowded() bool { return p.size()*5 >= p.window()*4 }

// project makes the request for the next step. On trial, it leaves out all
// images, or the entries with the given seqs.
func (d *decision) project(model messages.ModelInfo, withoutImages bool, filtered ...uint64) *projection {
	t := &d.Transcript
	p := &projection{
		model: model,
		spans: make([]span, len(t.Entries)),
		request: &messages.ModelRequest{
			SessionID: d.ID(), System: d.systemPrompt(), Tools: d.toolSpecs(),
			Messages: make([]messages.ModelMessage, 0, 1+len(t.Entries)+t.calls()),
		},
	}
	p.fixed = len(p.request.System) / bytesPerToken
	for _, spec := range p.request.Tools {
		p.fixed += (len(spec.Name) + len(spec.Description) + len(spec.InputSchema)) / bytesPerToken
	}
	if t.Summary != "" {
		summary := say("The earlier part of this conversation was replaced with this summary:\n\n%s", t.Summary)
		p.add(messages.ModelMessage{Role: messages.RoleUser, Content: summary})
		p.summary = tokens(summary)
	}
	for i := range t.Entries {
		p.spans[i].from = len(p.request.Messages)
		entry := &t.Entries[i]
		if slices.Contains(entry.Filtered, model.Name) || slices.Contains(filtered, entry.Seq) {
			entry = entry.withheld()
		}
		p.addEntry(entry)
		p.spans[i].to = len(p.request.Messages)
	}
	if len(t.Images) > 0 {
		p.fitImages(t, withoutImages)
	}
	p.measure(t)
	return p
}

func (p *projection) add(message messages.ModelMessage) {
	p.request.Messages = append(p.request.Messages, message)
}

func (p *projection) messagesOf(entry int) []messages.ModelMessage {
	return p.request.Messages[p.spans[entry].from:p.spans[entry].to]
}

func (p *projection) addEntry(entry *Entry) {
	if !entry.isReply() {
		content := entry.Content
		if tooLarge(entry, p.model) {
			content = say("[A message is left out here: it is too large for your context window. It began: %s]", headline(messages.TextOf(content)))
		}
		p.add(messages.ModelMessage{Role: messages.RoleUser, Content: content})
		return
	}
	content := entry.Content
	if entry.Origin != p.model.Origin {
		content = foreign(content)
	}
	p.add(messages.ModelMessage{Role: messages.RoleAssistant, Content: content})
	share := resultShare(entry.Results, p.window()/2*bytesPerToken)
	for _, result := range entry.Results {
		p.add(messages.ModelMessage{
			Role: messages.RoleTool, CallID: result.CallID, IsError: result.IsError, Content: shortenAll(result.Content, share),
		})
	}
}

// tooLarge reports whether a message could never fit. Only its text is judged
// beforehand: what an image costs varies too much between models.
func tooLarge(entry *Entry, model messages.ModelInfo) bool {
	return slices.Contains(entry.TooLarge, model.Name) || textBytes(entry.Content)/bytesPerToken > windowOf(model)
}

// resultShare returns how much text each result may keep so that all fit in
// room. Short results stay whole, and the long ones share the rest.
func resultShare(results []CallResult, room int) int {
	const least = 256
	if len(results) <= 1 {
		return room
	}
	sizes := make([]int, len(results))
	for i, result := range results {
		sizes[i] = textBytes(result.Content)
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := room / (len(sizes) - i); size > share {
			return max(share, least)
		}
		room -= size
	}
	return sizes[len(sizes)-1]
}

// foreign returns a reply without what only its own origin can read.
func foreign(content []messages.Block) []messages.Block {
	content = slices.DeleteFunc(slices.Clone(content), func(b messages.Block) bool { return b.Type == messages.BlockReasoning })
	for i := range content {
		content[i].Replay = nil
	}
	return content
}

func (p *projection) measure(t *Transcript) {
	p.reported, p.history = t.Reported, p.summary
	for i := range p.spans {
		for j, message := range p.messagesOf(i) {
			n := tokens(message.Content)
			p.spans[i].tokens += n
			if seq := t.Entries[i].Seq; seq > t.ReportedAt || seq == t.ReportedAt && j > 0 {
				p.reported += n
			}
		}
		p.history += p.spans[i].tokens
	}
}

// tokens estimates the size of a message.
func tokens(content []messages.Block) int {
	n := 0
	for i := range content {
		block := &content[i]
		n += messageTokens + (len(block.Text)+len(block.Name)+len(block.Arguments))/bytesPerToken
		if ref := block.Attachment; ref != nil {
			n += min(max(ref.Width*ref.Height/pixelsPerToken, minImageTokens), maxImageTokens)
		}
	}
	return n
}

func (s *State) systemPrompt() string {
	var parts []string
	if !messages.Blank(s.Settings.System) {
		parts = append(parts, s.Settings.System)
	}
	if s.parent() != "" {
		parts = append(parts, childPrompt)
	}
	if s.Plan.Active {
		parts = append(parts, planPrompt)
	}
	return strings.Join(parts, "\n\n")
}
