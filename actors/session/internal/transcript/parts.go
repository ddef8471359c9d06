package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"troupe/messages"
)

// PartKind tells the kinds of [Part] apart.
type PartKind uint8

const (
	// Text is what a user or the model wrote in an entry or, with the seq 0, the summary.
	Text PartKind = iota
	// Results is the text of an entry's tool results.
	Results
	// Image is an image wherever it occurs.
	Image
	// Tool is the description of a tool.
	Tool
)

// Part is something that a request can do without.
type Part struct {
	Kind PartKind
	Seq  uint64
	// Name is that of the tool, or the image's attachment id.
	Name string
}

// SetOf returns parts as a set.
func SetOf(parts []Part) map[Part]bool {
	if len(parts) == 0 {
		return nil
	}
	set := make(map[Part]bool, len(parts))
	for _, part := range parts {
		set[part] = true
	}
	return set
}

// Parts is all that a request holds besides its system prompt.
type Parts struct {
	// New is the text of the open turn's new messages, which only an experiment does without.
	New []Part
	// NewImages and Unanswered are what no reply has followed yet.
	NewImages, OldImages []Part
	Unanswered, History  []Part
	Tools                []Part
}

// Parts lists the request's parts. turnStart is the seq at which the open turn began.
func (p *Projection) Parts(turnStart uint64) (parts Parts) {
	for _, tool := range p.Request.Tools {
		parts.Tools = append(parts.Tools, Part{Kind: Tool, Name: tool.Name})
	}
	if p.from.Summary != "" {
		parts.History = []Part{{Kind: Text}}
	}
	last, listed := p.from.lastReply(), map[Part]bool{}
	for i, entry := range p.from.Entries {
		switch text := (Part{Kind: Text, Seq: entry.Seq}); {
		case i <= last:
			parts.History = append(parts.History, text)
		case entry.Seq < turnStart:
			parts.Unanswered = append(parts.Unanswered, text)
		default:
			parts.New = append(parts.New, text)
		}
		texts, images := &parts.History, &parts.OldImages
		if i >= last {
			texts, images = &parts.Unanswered, &parts.NewImages
		}
		if len(entry.Results) > 0 {
			*texts = append(*texts, Part{Kind: Results, Seq: entry.Seq})
		}
		for _, message := range p.messagesOf(i) {
			for _, ref := range messages.ImagesOf(message.Content) {
				if image := (Part{Kind: Image, Name: ref.AttachmentID}); !listed[image] {
					*images, listed[image] = append(*images, image), true
				}
			}
		}
	}
	return parts
}

// Omissions returns the events that leave parts out of a model's requests from now
// on, and tell the user so. p is the request that has those parts.
func (p *Projection) Omissions(parts []Part) (events []messages.Payload) {
	const why = "because its provider refuses requests that hold it."
	model := p.model.Name
	var images []messages.Ref
	for _, part := range parts {
		switch part.Kind {
		case Image:
			images = append(images, p.image(part.Name))
		case Tool:
			if i := slices.IndexFunc(p.Request.Tools, func(tool messages.ToolSpec) bool { return tool.Name == part.Name }); i >= 0 {
				events = append(events, &messages.ToolOmitted{
					Model: model, Name: part.Name, Digest: digest(&p.Request.Tools[i]),
					Text: fmt.Sprintf("The model %s does without the tool %s, %s", model, part.Name, why),
				})
			}
		case Text, Results:
			i, found := p.from.index(part.Seq)
			if !found && part.Seq != 0 {
				continue
			}
			event := &messages.MessageOmitted{Model: model, Seq: part.Seq, Filtered: true, Reply: found && part.Kind == Text && p.from.Entries[i].IsReply()}
			what := "an earlier message"
			if part.Kind == Results {
				what = "the result of a tool"
			}
			event.Text = fmt.Sprintf("The model %s gets a note in place of %s, %s", model, what, why)
			events = append(events, event)
		}
	}
	if len(images) > 0 {
		events = append(events, OmitImages(model, messages.OmitRefused, images))
	}
	return events
}

// image finds an image of the conversation, or the picture of a file's page.
func (p *Projection) image(id string) messages.Ref {
	for _, block := range slices.Backward(p.from.attachments()) {
		for _, ref := range append(slices.Clip(block.Pictures), *block.Attachment) {
			if ref.AttachmentID == id {
				return ref
			}
		}
	}
	return messages.Ref{AttachmentID: id}
}

// digest tells one version of a tool from another, so that a tool that is mended comes back.
func digest(tool *messages.ToolSpec) string {
	sum := sha256.Sum256(append([]byte(tool.Description), tool.InputSchema...))
	return hex.EncodeToString(sum[:8])
}

func (p *Projection) withoutTools(out map[Part]bool) []messages.ToolSpec {
	if len(out)+len(p.from.OmittedTools) == 0 {
		return p.Request.Tools
	}
	return slices.DeleteFunc(slices.Clone(p.Request.Tools), func(tool messages.ToolSpec) bool {
		return out[Part{Kind: Tool, Name: tool.Name}] || slices.ContainsFunc(p.from.OmittedTools, func(o OmittedTool) bool {
			return o.Model == p.model.Name && o.Name == tool.Name && o.Digest == digest(&tool)
		})
	})
}

var refusedNote = messages.Text("[This is left out: the model's provider refused it.]")

// addInPart adds an entry without the parts that the provider refuses, or that a trial
// leaves out. Its attachments are parts of their own, and stay.
func (p *Projection) addInPart(entry *Entry, trial *Trial) {
	noText, noResults := trial.Without[Part{Kind: Text, Seq: entry.Seq}], trial.Without[Part{Kind: Results, Seq: entry.Seq}]
	refused := slices.Contains(entry.Filtered, p.model.Name)
	switch {
	case slices.Contains(entry.ReplyFiltered, p.model.Name), !entry.IsReply() && (noText || refused), noText && len(entry.Results) == 0, noText && noResults:
		p.addNote(entry)
	case noText:
		// Results can't be sent without their calls, so they go as a message.
		content := []messages.Block{refusedNote}
		for _, result := range p.fitResults(entry) {
			content = append(content, result.Content...)
		}
		p.add(messages.ModelMessage{Role: messages.RoleUser, Content: content})
	case noResults || refused:
		noted := *entry
		noted.Results = slices.Clone(entry.Results)
		for i, result := range noted.Results {
			noted.Results[i].Content = append([]messages.Block{refusedNote}, attachments(result.Content)...)
		}
		p.addEntry(&noted)
	default:
		p.addEntry(entry)
	}
}

// addNote adds one note for a run of entries that are left out.
func (p *Projection) addNote(entry *Entry) {
	content := attachments(entry.Content)
	for _, result := range entry.Results {
		content = slices.Concat(content, attachments(result.Content))
	}
	if p.noted != len(p.Request.Messages) {
		content = append([]messages.Block{refusedNote}, content...)
	}
	if len(content) > 0 {
		p.add(messages.ModelMessage{Role: messages.RoleUser, Content: content})
	}
	p.noted = len(p.Request.Messages)
}

// attachments returns those of content without the text of its files, which may be what is refused.
func attachments(content []messages.Block) []messages.Block {
	bare := slices.Clone(attached(content))
	for i := range bare {
		bare[i].Text = ""
	}
	return bare
}
