package transcript

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

// earlierFiles follows a summary, which may not name the files that it replaces.
func (t *Transcript) earlierFiles() []messages.Block {
	files := slices.DeleteFunc(slices.Clone(t.Earlier), func(ref messages.Ref) bool { return !ref.IsFile() })
	if len(files) == 0 {
		return nil
	}
	// A line is about 40 tokens, and the list must not crowd a small window.
	return blocks.Textf("You can still read the files from that part with read_attachment. The last are:%s", describeAll(latest(files, maxListed/4)))
}

// openFiles turns the files in an entry's messages into text and images, which every provider takes.
// Between them they get a quarter of the window, so no file can keep its message from the model.
func (p *Projection) openFiles(entry int) {
	all, files, size := p.messagesOf(entry), 0, 0
	for _, message := range all {
		for _, block := range message.Content {
			if blocks.IsFile(block) {
				files, size = files+1, size+len(block.Text)
			}
		}
	}
	if files == 0 {
		return
	}
	share := size
	if room := p.window() / 4 * bytesPerToken; size > room {
		share = room / files
	}
	for i, message := range all {
		all[i].Content = nil
		for _, block := range message.Content {
			if blocks.IsFile(block) {
				all[i].Content = append(all[i].Content, openFile(block, share)...)
			} else {
				all[i].Content = append(all[i].Content, block)
			}
		}
	}
}

// openFile gives up to limit bytes of a file's text, and says how to get the rest.
func openFile(file messages.Block, limit int) []messages.Block {
	text, name := blocks.Prefix(file.Text, limit), blocks.Describe(*file.Attachment)
	given := utf8.RuneCountInString(text)
	end := "[End of the file.]"
	if given < file.Attachment.Characters {
		end = fmt.Sprintf("[The file goes on. Use read_attachment to search it, or to read on at offset %d.]", given)
	}
	content := blocks.Textf("[The file %s begins:]\n%s\n%s", name, text, end)
	for _, picture := range file.Pictures {
		content = append(content, messages.Image(picture))
	}
	return content
}
