package transcript

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

// occurrence is an image block at its place in a request.
type occurrence struct {
	ref messages.Ref
	// seq is that of its entry.
	seq            uint64
	message, block int
	// batch counts the replies before it: the model meets a batch all at once.
	batch int
}

func (o occurrence) bytes() int { return base64.StdEncoding.EncodedLen(o.ref.Bytes) }

var omissions = map[messages.Omission]string{
	messages.OmitBudget:     "one request has no room for so many images",
	messages.OmitRefused:    "the model's provider refused a request with images",
	messages.OmitUnreadable: "the stored copy is missing or damaged",
}

// fitImages puts a note in place of each image that the model can't be sent. One
// that was refused or lost keeps its share of the budget, so no older one comes back.
func (p *Projection) fitImages(trial *Trial) {
	all := p.occurrences()
	oversized := func(o occurrence) bool { return o.bytes() > p.model.MaxImageBytes }
	excess := firstWithinBudget(slices.DeleteFunc(slices.Clone(all), oversized), p.model)
	for _, o := range all {
		overBudget := oversized(o) || excess > 0
		if !oversized(o) {
			excess--
		}
		omitted := func(reason messages.Omission) bool {
			return p.from.omitted(p.model.Name, o.ref.AttachmentID, o.seq, reason)
		}
		p.lacksImages = p.lacksImages || overBudget || p.model.TextOnly()
		switch {
		case p.model.TextOnly():
			p.note(o, "this model takes no images")
		case slices.ContainsFunc(trial.Unreadable, func(ref messages.Ref) bool { return ref.AttachmentID == o.ref.AttachmentID }):
			p.note(o, omissions[messages.OmitUnreadable])
		case omitted(messages.OmitRefused) || trial.Without[Part{Kind: Image, Name: o.ref.AttachmentID}]:
			p.note(o, omissions[messages.OmitRefused])
		case overBudget:
			p.note(o, omissions[messages.OmitBudget])
			if !omitted(messages.OmitBudget) {
				p.OverBudget = append(p.OverBudget, o.ref)
			}
		default:
			p.Images = append(p.Images, o.ref)
		}
	}
}

// occurrences lists the request's images, and gives each message that has one
// content of its own, so that notes never touch the transcript.
func (p *Projection) occurrences() []occurrence {
	var found []occurrence
	batch := 0
	for i, span := range p.spans {
		if p.from.Entries[i].IsReply() {
			batch++
		}
		for m := span.from; m < span.to; m++ {
			message := &p.Request.Messages[m]
			if !blocks.HasImages(message.Content) {
				continue
			}
			message.Content = slices.Clone(message.Content)
			for b, block := range message.Content {
				if block.Type == messages.BlockImage {
					found = append(found, occurrence{*block.Attachment, p.from.Entries[i].Seq, m, b, batch})
				}
			}
		}
	}
	return found
}

// firstWithinBudget returns how many of the oldest images must go. It replays the
// conversation: each time a batch overflows the budget, older images go until
// half of it is free. So the cut moves rarely, and a cached prefix lasts.
func firstWithinBudget(images []occurrence, model messages.ModelInfo) int {
	first, size := 0, 0
	for start, end := 0, 0; start < len(images); start = end {
		for ; end < len(images) && images[end].batch == images[start].batch; end++ {
			size += images[end].bytes()
		}
		exceeds := func(share int) bool { return (end-first)*share > model.MaxImages || size*share > model.MaxImageBytes }
		if !exceeds(1) {
			continue
		}
		for ; first < start && exceeds(2) || exceeds(1); first++ {
			size -= images[first].bytes()
		}
	}
	return first
}

func (p *Projection) note(o occurrence, why string) {
	p.Request.Messages[o.message].Content[o.block] = messages.Text(fmt.Sprintf("[The image %s is left out: %s.]", blocks.Describe(o.ref), why))
}

// OmitUnreadable returns the event that tells the user of images that the store has
// lost, or nil if they have been told. Each step tries to read them again, since the
// same bytes, sent to any session, mend them.
func (t *Transcript) OmitUnreadable(model string, refs []messages.Ref) *messages.ImagesOmitted {
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref messages.Ref) bool { return t.omitted(model, ref.AttachmentID, 0, messages.OmitUnreadable) })
	if len(refs) == 0 {
		return nil
	}
	return OmitImages(model, messages.OmitUnreadable, refs)
}

// OmitImages returns the event that turns images into notes for a model.
func OmitImages(model string, reason messages.Omission, refs []messages.Ref) *messages.ImagesOmitted {
	event := &messages.ImagesOmitted{Model: model, Reason: reason}
	for _, ref := range refs {
		if !slices.Contains(event.AttachmentIDs, ref.AttachmentID) {
			event.AttachmentIDs = append(event.AttachmentIDs, ref.AttachmentID)
		}
	}
	what := fmt.Sprintf("%d images", len(refs))
	if len(refs) == 1 {
		what = fmt.Sprintf("the image %q", cmp.Or(refs[0].Name, "untitled"))
	}
	event.Text = fmt.Sprintf("The model %s gets a note in place of %s: %s.", event.Model, what, omissions[reason])
	return event
}
