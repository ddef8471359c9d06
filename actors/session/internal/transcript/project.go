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
	// noted is the number of messages after the last note for an entry, or -1.
	noted int
	// told holds the instructions that the messages so far leave in force.
	told []Instruction
	// lacksImages says that the model's limits keep some image out.
	lacksImages bool
}

// span locates an entry's messages in the request. A reply's tokens include what the
// model was told for it, since that leaves the request with the reply.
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

// Trial names what one attempt leaves out, beside what the log says.
type Trial struct {
	Without map[Part]bool
	// Unreadable are the images that the store could not give for this step.
	Unreadable []messages.Ref
}

// Project adds the conversation to request, which has the system prompt and the tools.
// instructions are those that hold now.
func (t *Transcript) Project(request *messages.ModelRequest, instructions []Instruction, model messages.ModelInfo, trial Trial) *Projection {
	request.Messages = make([]messages.ModelMessage, 0, 1+len(t.Entries)+t.calls())
	p := &Projection{Request: request, from: t, model: model, spans: make([]span, len(t.Entries)), noted: -1}
	request.Tools = p.withoutTools(trial.Without)
	p.fixed = len(p.Request.System) / bytesPerToken
	for _, spec := range p.Request.Tools {
		p.fixed += (len(spec.Name) + len(spec.Description) + len(spec.InputSchema)) / bytesPerToken
	}
	if t.Summary != "" {
		summary := flagImitation(blocks.Textf("The earlier part of this conversation was replaced with this summary:\n\n%s", t.Summary))
		if trial.Without[Part{Kind: Text}] || slices.Contains(t.SummaryFiltered, model.Name) {
			summary = []messages.Block{refusedNote}
		}
		summary = append(summary, t.earlierFiles()...)
		p.add(messages.ModelMessage{Role: messages.RoleUser, Content: summary})
		p.summary = Tokens(summary)
	}
	for i := range t.Entries {
		p.instructBefore(i, instructions)
		p.spans[i].from = len(p.Request.Messages)
		p.addInPart(&t.Entries[i], &trial)
		p.spans[i].to = len(p.Request.Messages)
		p.openFiles(i)
	}
	p.instructBefore(len(t.Entries), instructions)
	p.fitImages(&trial)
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
	// A log of format 1 holds origins in the clear.
	if messages.OpaqueOrigin(entry.Origin) != p.model.Origin {
		content = foreign(content)
	}
	p.add(messages.ModelMessage{Role: messages.RoleAssistant, Content: content})
	for _, result := range p.fitResults(entry) {
		p.add(messages.ModelMessage{Role: messages.RoleTool, CallID: result.CallID, IsError: result.IsError, Content: result.Content})
	}
}

// ResultRoom returns how many bytes of text the results of one reply may have at most in a model's requests.
func ResultRoom(model messages.ModelInfo) int { return Window(model) / 2 * bytesPerToken }

// fitResults returns an entry's results, cut to half of what the system prompt and the tools leave of the window.
func (p *Projection) fitResults(entry *Entry) []CallResult {
	most := ResultRoom(p.model)
	share := resultShare(entry.Results, max(most-p.fixed*bytesPerToken/2, most/2))
	tooLong := func(result CallResult) bool { return !result.Whole && blocks.TextBytes(result.Content) > share }
	if !slices.ContainsFunc(entry.Results, tooLong) {
		return entry.Results
	}
	results := slices.Clone(entry.Results)
	for i, result := range results {
		if tooLong(result) {
			results[i].Content = blocks.ShortenAll(result.Content, share)
		}
	}
	return results
}

// TakesWhole reports whether the request fits its model with every message and image in it.
func (p *Projection) TakesWhole() bool {
	return !p.lacksImages && p.size() < p.window() && !slices.ContainsFunc(p.from.Entries, func(e Entry) bool { return e.Exceeds(p.model) })
}

// Exceeds reports whether a message could never fit. Only its text is judged
// beforehand: what an image costs varies too much between models.
func (e *Entry) Exceeds(model messages.ModelInfo) bool {
	return slices.Contains(e.TooLarge, model.Name) || blocks.TextBytes(e.Content)/bytesPerToken > Window(model)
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
		if result.Whole {
			room -= blocks.TextBytes(result.Content)
		} else {
			sizes[i] = blocks.TextBytes(result.Content)
		}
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
	p.reported += t.Reported
	p.history += p.summary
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
