package transcript

import (
	"slices"

	"troupe/actors/session/internal/blocks"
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

// Projection is a request with what is known of its size. Making one changes nothing.
type Projection struct {
	Request *messages.ModelRequest
	// Images are those that the request holds.
	Images []messages.Ref
	// OverBudget are the images that the model's limits newly keep out.
	OverBudget []messages.Ref

	from  *Transcript
	model messages.ModelInfo
	// spans has one element for each entry of the transcript.
	spans []span
	// fixed estimates the tokens of the system prompt and tools, and history the
	// rest, of which summary is a part.
	fixed, history, summary int
	// reported is the provider's last count, plus the estimate of what came after.
	reported int
}

// span locates an entry's messages in the request.
type span struct{ from, to, tokens int }

// Estimate guesses the tokens of the request.
func (p *Projection) Estimate() int { return p.fixed + p.history }

// size is the larger of the two counts.
func (p *Projection) size() int { return max(p.Estimate(), p.reported) }

func (p *Projection) window() int { return Window(p.model) }

// Window returns the size of a model's context, in tokens.
func Window(model messages.ModelInfo) int {
	if model.ContextWindow > 0 {
		return model.ContextWindow
	}
	return assumedWindow
}

// Crowded reports whether the request fills 80% of the window.
func (p *Projection) Crowded() bool { return p.size()*5 >= p.window()*4 }

// Trial names what a request leaves out, to find out whether it is why the provider refuses.
type Trial struct {
	WithoutImages bool
	// Withheld holds the seqs of entries.
	Withheld []uint64
}

// Project adds the conversation to request, which has the system prompt and the tools.
func (t *Transcript) Project(request *messages.ModelRequest, model messages.ModelInfo, trial Trial) *Projection {
	request.Messages = make([]messages.ModelMessage, 0, 1+len(t.Entries)+t.calls())
	p := &Projection{Request: request, from: t, model: model, spans: make([]span, len(t.Entries))}
	p.fixed = len(p.Request.System) / bytesPerToken
	for _, spec := range p.Request.Tools {
		p.fixed += (len(spec.Name) + len(spec.Description) + len(spec.InputSchema)) / bytesPerToken
	}
	if t.Summary != "" {
		summary := blocks.Textf("The earlier part of this conversation was replaced with this summary:\n\n%s", t.Summary)
		p.add(messages.ModelMessage{Role: messages.RoleUser, Content: summary})
		p.summary = Tokens(summary)
	}
	for i := range t.Entries {
		p.spans[i].from = len(p.Request.Messages)
		entry := &t.Entries[i]
		if slices.Contains(entry.Filtered, model.Name) || slices.Contains(trial.Withheld, entry.Seq) {
			entry = entry.withheld()
		}
		p.addEntry(entry)
		p.spans[i].to = len(p.Request.Messages)
	}
	if len(t.Images) > 0 {
		p.fitImages(trial.WithoutImages)
	}
	p.measure()
	return p
}

func (p *Projection) add(message messages.ModelMessage) {
	p.Request.Messages = append(p.Request.Messages, message)
}

func (p *Projection) messagesOf(entry int) []messages.ModelMessage {
	return p.Request.Messages[p.spans[entry].from:p.spans[entry].to]
}

func (p *Projection) addEntry(entry *Entry) {
	if !entry.IsReply() {
		content := entry.Content
		if entry.Exceeds(p.model) {
			content = blocks.Textf("[A message is left out here: it is too large for your context window. It began: %s]", blocks.Headline(messages.TextOf(content)))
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
			Role: messages.RoleTool, CallID: result.CallID, IsError: result.IsError, Content: blocks.ShortenAll(result.Content, share),
		})
	}
}

// Exceeds reports whether a message could never fit. Only its text is judged
// beforehand: what an image costs varies too much between models.
func (e *Entry) Exceeds(model messages.ModelInfo) bool {
	return slices.Contains(e.TooLarge, model.Name) || blocks.TextBytes(e.Content)/bytesPerToken > Window(model)
}

// withheld returns the entry with a note for its message, or for each of its results.
func (e Entry) withheld() *Entry {
	note := blocks.Textf("[This is left out: the model's provider refused it.]")
	if !e.IsReply() {
		e.Content, e.TooLarge = note, nil
	}
	e.Results = slices.Clone(e.Results)
	for i := range e.Results {
		e.Results[i].Content = note
	}
	return &e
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
		sizes[i] = blocks.TextBytes(result.Content)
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

func (p *Projection) measure() {
	t := p.from
	p.reported, p.history = t.Reported, p.summary
	for i := range p.spans {
		for j, message := range p.messagesOf(i) {
			n := Tokens(message.Content)
			p.spans[i].tokens += n
			if seq := t.Entries[i].Seq; seq > t.ReportedAt || seq == t.ReportedAt && j > 0 {
				p.reported += n
			}
		}
		p.history += p.spans[i].tokens
	}
}

// Tokens estimates the size of a message.
func Tokens(content []messages.Block) int {
	n := 0
	for i := range content {
		block := &content[i]
		n += messageTokens + (len(block.Text)+len(block.Name)+len(block.Arguments))/bytesPerToken
		if ref := block.Cites(); ref != nil {
			n += min(max(ref.Width*ref.Height/pixelsPerToken, minImageTokens), maxImageTokens)
		}
	}
	return n
}
