package transcript

import (
	"slices"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

const (
	// maxEarlier bounds what a transcript remembers of the attachments that were compacted
	// away. The store's citations have them all.
	maxEarlier = 100
	// maxListed bounds a list of attachments in a request.
	maxListed = 20
)

// Attachments returns the images and files of an entry and of its results, in order.
func (e *Entry) Attachments() []messages.Block {
	found := slices.Clip(attached(e.Content))
	for _, result := range e.Results {
		found = append(found, attached(result.Content)...)
	}
	return found
}

func attached(content []messages.Block) []messages.Block {
	return blocks.Without(content, func(block messages.Block) bool { return block.Cites() == nil })
}

// attachments returns all that the transcript knows, oldest first. A file that was compacted away has no text.
func (t *Transcript) attachments() (all []messages.Block) {
	for _, ref := range t.Earlier {
		all = append(all, messages.Attached(ref))
	}
	for i := range t.Entries {
		all = append(all, t.Entries[i].Attachments()...)
	}
	return all
}

// Attachment returns the latest block with an attachment id, or else one that cites nothing.
func (t *Transcript) Attachment(id string) messages.Block {
	for _, block := range slices.Backward(t.attachments()) {
		if block.Attachment.AttachmentID == id {
			return block
		}
	}
	return messages.Block{}
}

// HasImages reports whether a request would have images, or pictures of pages.
func (t *Transcript) HasImages() bool {
	return slices.ContainsFunc(t.attachments()[len(t.Earlier):], func(block messages.Block) bool {
		return !blocks.IsFile(block) || len(block.Pictures) > 0
	})
}

// ListAttachments tells a model that has named a wrong one which there are.
func (t *Transcript) ListAttachments() string {
	refs := latest(messages.Citations(t.attachments()), maxListed)
	if len(refs) == 0 {
		return "It has none."
	}
	return "Its last attachments are:" + describeAll(refs)
}

func describeAll(refs []messages.Ref) string {
	var list strings.Builder
	for _, ref := range refs {
		list.WriteString("\n" + blocks.Describe(ref))
	}
	return list.String()
}

// latest returns the last n attachments that differ, in order.
func latest(refs []messages.Ref, n int) (last []messages.Ref) {
	for _, ref := range slices.Backward(refs) {
		if len(last) < n && !slices.ContainsFunc(last, func(other messages.Ref) bool { return other.AttachmentID == ref.AttachmentID }) {
			last = append(last, ref)
		}
	}
	slices.Reverse(last)
	return last
}

// remember keeps the latest references of the entries that a compaction replaces.
func (t *Transcript) remember(replaced []Entry) {
	refs := slices.Clone(t.Earlier)
	for i := range replaced {
		refs = append(refs, messages.Citations(replaced[i].Attachments())...)
	}
	refs = latest(refs, maxEarlier+1)
	t.Forgot = t.Forgot || len(refs) > maxEarlier
	t.Earlier = refs[max(len(refs)-maxEarlier, 0):]
}

// imageIDs returns the ids by which an entry's images and pictures of pages are omitted.
func (e *Entry) imageIDs() (ids []string) {
	for _, block := range e.Attachments() {
		ids = append(ids, block.Attachment.AttachmentID)
		for _, picture := range block.Pictures {
			ids = append(ids, picture.AttachmentID)
		}
	}
	return ids
}
