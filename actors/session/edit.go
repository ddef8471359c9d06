package session

import (
	"slices"

	"troupe/messages"
)

func (d *decision) waiting(id string) (messages.InboxItem, *messages.Error) {
	items := d.Inbox.items()
	if i := indexOf(items, id); i >= 0 {
		return items[i], nil
	}
	if d.issued(id, messages.MessageItem) {
		return messages.InboxItem{}, messages.Errorf(messages.RequestConflict, "the message %s is no longer waiting", id)
	}
	return messages.InboxItem{}, messages.Errorf(messages.MessageNotFound, "this session has no message %.80q", id)
}

// issued reports whether id can be one that this session gave out.
func (s *State) issued(id, kind string) bool {
	session, seq, ok := messages.ParseItemID(id, kind)
	return ok && session == s.ID() && seq <= s.Seq
}

func (d *decision) edit(request *messages.Edit) (messages.InboxItem, *messages.Error) {
	item, refusal := d.waiting(request.MessageID)
	if refusal != nil {
		return item, refusal
	}
	if request.Text != nil {
		growth := len(*request.Text) - textBytes(item.Content)
		item.Content = withText(item.Content, *request.Text)
		if refusal := d.checkContent(item.Content); refusal != nil {
			return item, refusal
		}
		if refusal := d.roomForText(growth); refusal != nil {
			return item, refusal
		}
	}
	if request.Mode != "" {
		item.Placement = placed(request.Mode)
	}
	d.emit((*messages.InboxEdited)(&item))
	return item, nil
}

// withText puts text where the first text of content was, and keeps its images.
func withText(content []messages.Block, text string) []messages.Block {
	isText := func(block messages.Block) bool { return block.Type == messages.BlockText }
	images := slices.DeleteFunc(slices.Clone(content), isText)
	if messages.Blank(text) {
		return images
	}
	at := slices.IndexFunc(content, isText)
	if at < 0 {
		at = len(images)
	}
	return slices.Insert(images, at, messages.Text(text))
}

func (d *decision) remove(id string) *messages.Error {
	item, refusal := d.waiting(id)
	if refusal == nil {
		d.emit((*messages.InboxRemoved)(&item))
	}
	return refusal
}
