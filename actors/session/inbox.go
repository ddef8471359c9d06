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

// holds reports whether any message matches, held ones included.
func (in *Inbox) holds(matches func(messages.InboxItem) bool) bool {
	return slices.ContainsFunc(in.Steers, matches) || slices.ContainsFunc(in.FollowUps, matches) || slices.ContainsFunc(in.Held, matches)
}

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
