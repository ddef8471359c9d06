// Package inbox holds the messages that a session has accepted and not yet given
// to its model. [Inbox] is the state, and a [Writer] emits the events that change it.
package inbox

import (
	"slices"
	"time"

	"troupe/actors/session/internal/blocks"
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

// TextBytes is the size of all the messages' text, held ones included.
func (in *Inbox) TextBytes() int { return sum(blocks.TextBytes, in.Steers, in.FollowUps, in.Held) }

// WaitingBytes is the size of the text in the two lists, that of files included.
func (in *Inbox) WaitingBytes() int { return sum(blocks.HeldBytes, in.Steers, in.FollowUps) }

func sum(measure func([]messages.Block) int, lists ...[]messages.InboxItem) (size int) {
	for _, list := range lists {
		for i := range list {
			size += measure(list[i].Content)
		}
	}
	return size
}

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

// Items returns a copy of the two lists, in the order in which they will be claimed.
func (in *Inbox) Items() []messages.InboxItem { return slices.Concat(in.Steers, in.FollowUps) }

// Holds reports whether any message matches, held ones included.
func (in *Inbox) Holds(matches func(messages.InboxItem) bool) bool {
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

// Apply folds the next event.
func (in *Inbox) Apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		*in = Inbox{}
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
	default:
	}
}
