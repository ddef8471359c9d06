package session

import "troupe/messages"

// room refuses a message, of size bytes of text, that the inbox can't take now.
func (d *decision) room(size int) *messages.Error {
	if d.Inbox.Len() >= d.Limits.MaxInbox {
		return inboxFull(d.Inbox.Len())
	}
	return d.roomForText(size)
}

func (d *decision) roomForText(size int) *messages.Error {
	for _, list := range [][]messages.InboxItem{d.Inbox.Steers, d.Inbox.FollowUps} {
		for i := range list {
			size += textBytes(list[i].Content)
		}
	}
	if size > maxInboxText {
		return messages.Errorf(messages.InboxFull, "the messages that wait would hold over %d MiB of text; try again when some have been answered", maxInboxText>>20)
	}
	return nil
}

func inboxFull(waiting int) *messages.Error {
	return messages.Errorf(messages.InboxFull, "%d messages are already waiting; try again when some have been answered", waiting)
}

// CheckText refuses the text of a message if there is too much of it.
func (l *Limits) CheckText(size int) *messages.Error {
	if size > l.MaxTextBytes {
		return messages.Errorf(messages.RequestTooLarge, "the text has %d bytes; the limit is %d", size, l.MaxTextBytes)
	}
	return nil
}

// checkContent refuses what is not a message.
func (d *decision) checkContent(content []messages.Block) *messages.Error {
	if len(without(content, isBlankText)) == 0 {
		return invalid("a message needs an image or some text that is not blank")
	}
	return d.Limits.CheckText(textBytes(content))
}

// checkMessage refuses a message that the session can't take whole.
func (d *decision) checkMessage(content []messages.Block) *messages.Error {
	if refusal := d.checkContent(content); refusal != nil {
		return refusal
	}
	if refusal := d.checkImages(content); refusal != nil {
		return refusal
	}
	return d.room(textBytes(content))
}

func (d *decision) checkImages(content []messages.Block) *messages.Error {
	if !hasImages(content) {
		return nil
	}
	return d.seesImages()
}

// seesImages is the capability check. A child that follows its parent's model
// takes images, and its requests have notes for them while that model is text-only.
func (d *decision) seesImages() *messages.Error {
	switch {
	case d.Settings.FollowsParent:
		return nil
	case d.parent() != "":
		return d.modelSeesImages(d.Settings.Model, messages.SubagentAttachmentInvalid)
	default:
		return d.modelSeesImages(d.Settings.Model, messages.SessionAttachmentInvalid)
	}
}

func (d *decision) modelSeesImages(name string, code messages.Code) *messages.Error {
	if model, _ := d.Offer.Model(name); model.TextOnly() {
		return messages.Errorf(code, "the model %s takes no images; send text only, or choose another model", name).
			Because(messages.ModelDoesNotSupportImages)
	}
	return nil
}
