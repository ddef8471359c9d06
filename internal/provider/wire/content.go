package wire

import (
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
)

// Leading splits off the messages at the start of all that have the role.
func Leading(all []messages.ModelMessage, role messages.Role) (run, rest []messages.ModelMessage) {
	n := 0
	for n < len(all) && all[n].Role == role {
		n++
	}
	return all[:n], all[n:]
}

// Has reports whether content holds a block of that type.
func Has(content []messages.Block, kind messages.BlockType) bool {
	for i := range content {
		if content[i].Type == kind {
			return true
		}
	}
	return false
}

// Attached returns the blocks of content that cite a stored object.
func Attached(content []messages.Block) (attached []messages.Block) {
	for _, block := range content {
		if block.Cites() != nil {
			attached = append(attached, block)
		}
	}
	return attached
}

// OnlyText reports whether content is one text block, which APIs take as a plain string.
func OnlyText(content []messages.Block) bool {
	return len(content) == 1 && content[0].Type == messages.BlockText
}

// ResultText is a tool's result for an API that has no flag for errors.
func ResultText(result *messages.ModelMessage) string {
	if result.IsError {
		return "Error: " + messages.TextOf(result.Content)
	}
	return messages.TextOf(result.Content)
}

// TrimReasoning drops the reasoning at the end of a reply. Services refuse reasoning
// that no text or call follows.
func TrimReasoning(content []messages.Block) []messages.Block {
	for len(content) > 0 && content[len(content)-1].Type == messages.BlockReasoning {
		content = content[:len(content)-1]
	}
	return content
}

// withoutReasoning returns a copy of a request as another model would get it.
func withoutReasoning(request *messages.ModelRequest) (bare *messages.ModelRequest, changed bool) {
	bare = new(*request)
	bare.Messages = slices.Clone(request.Messages)
	for i, message := range bare.Messages {
		var content []messages.Block
		for _, block := range message.Content {
			changed = changed || block.Replay != nil
			if block.Replay = nil; block.Type != messages.BlockReasoning {
				content = append(content, block)
			}
		}
		bare.Messages[i].Content = content
	}
	return bare, changed
}

// ImageLabel goes before an image, so that the model can name it to a tool.
func ImageLabel(ref *messages.Ref) string {
	if strings.Contains(ref.AttachmentID, "/") {
		// The picture of a page belongs to the file before it, and is named by that.
		return fmt.Sprintf("[Image of %s]", ref.Name)
	}
	if ref.Name == "" {
		return fmt.Sprintf("[Image %s]", ref.AttachmentID)
	}
	return fmt.Sprintf("[Image %q, %s]", ref.Name, ref.AttachmentID)
}
