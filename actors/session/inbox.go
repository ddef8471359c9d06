package session

import (
	"slices"
	"time"

	"troupe/messages"
)

// Inbox holds the messages that wait.
type Inbox struct {
	Steers    []messages.InboxItem `json:",omitempty"`
	FollowUps []messages.InboxItem `json:",omitempty"`
	// Held is agents' mail that waits for room in the two lists.
	Held []messages.InboxItem `json:",omitempty"`
}

// Len counts the messages in the two lists.
func (in *Inbox) Len() int { return len(in.Steers) + len(in.FollowUps) }

// Oldest returns when the message that has waited longest was accepted, or the zero time.
func (in *Inbox) Oldest() time.Time {
	var oldest time.Time
	for _, list := range [][]messages.InboxItem{in.Steers, in.FollowUps} {
		if len(list) > 0 && (oldest.IsZero() || list[0].AcceptedAt.Before(oldest)) {
			oldest = list[0].AcceptedAt
		}
	}
	return oldest
}

// items returns a copy of the two lists, in the order in which they will be claimed.
func (in *Inbox) items() []messages.InboxItem { return slices.Concat(in.Steers, in.FollowUps) }

func (in *Inbox) list(placement messages.Placement) *[]messages.InboxItem {
	if placement == messages.PlacedSteering {
		return &in.Steers
	}
	return &in.FollowUps
}

func indexOf(list []messages.InboxItem, id string) int {
	return slices.IndexFunc(list, func(item messages.InboxItem) bool { return item.MessageID == id })
}

func (in *Inbox) drop(id string) {
	for _, list := range []*[]messages.InboxItem{&in.Steers, &in.FollowUps, &in.Held} {
		if i := indexOf(*list, id); i >= 0 {
			if *list = slices.Delete(*list, i, i+1); len(*list) == 0 {
				*list = nil
			}
			return
		}
	}
}

func (in *Inbox) move(item messages.InboxItem) {
	in.drop(item.MessageID)
	list := in.list(item.Placement)
	*list = append(*list, item)
}

func (in *Inbox) apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.InboxHeld:
		in.Held = append(in.Held, messages.InboxItem(*data))
	case *messages.InboxAdded:
		in.move(messages.InboxItem(*data))
	case *messages.InboxEdited:
		list := *in.list(data.Placement)
		if i := indexOf(list, data.MessageID); i >= 0 {
			list[i] = messages.InboxItem(*data)
		} else {
			in.move(messages.InboxItem(*data))
		}
	case *messages.InboxRemoved:
		in.drop(data.MessageID)
	case *messages.UserMessage:
		in.drop(data.MessageID)
	}
}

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

func (d *decision) prompt(request *messages.Prompt) (messages.Accepted, *messages.Error) {
	if refusal := d.checkMessage(request.Content); refusal != nil {
		return messages.Accepted{}, refusal
	}
	item := d.accept(request.Mode, messages.InboxItem{RPCID: request.RPCID, Source: messages.FromUser, Content: request.Content})
	return messages.Accepted{MessageID: item.MessageID, Seq: d.Seq, Placement: item.Placement}, nil
}

func placed(mode messages.Mode) messages.Placement {
	if mode == messages.Steer {
		return messages.PlacedSteering
	}
	return messages.PlacedQueued
}

func (d *decision) stamp(mode messages.Mode, item messages.InboxItem) messages.InboxItem {
	item.MessageID, item.Placement, item.AcceptedAt = d.nextID(messages.MessageItem), placed(mode), d.Now
	return item
}

// accept puts a message that has been checked in the inbox.
func (d *decision) accept(mode messages.Mode, item messages.InboxItem) messages.InboxItem {
	item = d.stamp(mode, item)
	if d.Status() == messages.Idle && d.Inbox.Len() == 0 {
		item.Placement = messages.PlacedTranscript
	}
	d.emit((*messages.InboxAdded)(&item))
	return item
}

// acceptOrHold never refuses: behind a full inbox, an agent's message is held.
func (d *decision) acceptOrHold(mode messages.Mode, item messages.InboxItem) {
	if len(d.Inbox.Held) == 0 && d.room(textBytes(item.Content)) == nil {
		d.accept(mode, item)
		return
	}
	d.emit(new(messages.InboxHeld(d.stamp(mode, item))))
}

func (d *decision) releaseHeld() {
	for len(d.Inbox.Held) > 0 && d.room(textBytes(d.Inbox.Held[0].Content)) == nil {
		d.emit(new(messages.InboxAdded(d.Inbox.Held[0])))
	}
}

// sweep offers every waiting message to take, held ones too as room comes free.
func (d *decision) sweep(take func(messages.InboxItem)) {
	for {
		for _, item := range d.Inbox.items() {
			take(item)
		}
		before := d.Seq
		if d.releaseHeld(); d.Seq == before {
			return
		}
	}
}

// claim moves a message from the inbox to the transcript.
func (d *decision) claim(item messages.InboxItem) {
	d.emit(&messages.UserMessage{
		Turn: d.Last.Number, MessageID: item.MessageID, RPCID: item.RPCID,
		Source: item.Source, Sender: item.Sender, Content: item.Content,
	})
}

func (d *decision) claimSteers() {
	for len(d.Inbox.Steers) > 0 {
		d.claim(d.Inbox.Steers[0])
	}
}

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
