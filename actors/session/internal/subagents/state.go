// Package subagents lets a session start children, and exchange mail with them
// and with its own parent. A session knows the others by id only: any of them may
// be cold, restarting or on another node.
package subagents

import (
	"cmp"
	"maps"
	"slices"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// Feature is what a session knows of its parent and its children.
type Feature struct {
	feature.Base
	Children map[string]Child `json:",omitempty"`
	// Received holds the last mail from each sender.
	Received map[string]Received `json:",omitempty"`
	// NoticeDue says that there has been work since the last notice to the parent.
	NoticeDue bool
	Unheard   Unheard `json:",omitzero"`
}

// Received is enough to give a repeat the answer that the mail first got.
type Received struct {
	Seq     uint64
	Refusal *messages.Error `json:",omitzero"`
}

// Child is a direct child. Its numbers are seqs of mail that was sent to it.
type Child struct {
	Label   string
	Started uint64
	// Awaited says that the call that started it waits for its answer.
	Awaited bool `json:",omitzero"`
	// Sent holds the starts and messages that have not settled, Taken is the last that
	// the child took, and Done the last mail that it is known to have finished with.
	Sent  []uint64 `json:",omitempty"`
	Taken uint64
	Done  uint64
	// Stopped is the last stop: what it sent before it saw that starts no turn.
	Stopped uint64 `json:",omitzero"`
}

func (c Child) running() bool {
	return c.Taken > c.Done || len(c.Sent) > 0 && c.Sent[len(c.Sent)-1] > c.Done
}

// WorksElsewhere reports whether any child has work that it has not finished.
func (f *Feature) WorksElsewhere() bool {
	for _, child := range f.Children {
		if child.running() {
			return true
		}
	}
	return false
}

// ChildIDs lists the children in the order in which they were started.
func (f *Feature) ChildIDs() []string {
	return slices.SortedFunc(maps.Keys(f.Children), func(a, b string) int {
		return cmp.Compare(f.Children[a].Started, f.Children[b].Started)
	})
}

// partition sorts the children by whether they have work, and keeps their order.
func (f *Feature) partition() (running, finished []string) {
	for _, id := range f.ChildIDs() {
		if f.Children[id].running() {
			running = append(running, id)
		} else {
			finished = append(finished, id)
		}
	}
	return running, finished
}

// Describe implements [feature.Feature].
func (f *Feature) Describe(view *messages.Session) { view.Children = len(f.Children) }

// Apply implements [feature.Feature].
func (f *Feature) Apply(event messages.Event, settings *messages.SessionCreated) {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		// A fork has its source's conversation, but not its children.
		*f = Feature{}
	case *messages.TurnStarted:
		f.NoticeDue = true
	case *messages.AssistantMessage:
		if f.owesNotice(settings) {
			f.Unheard.replied(data)
		}
	case *messages.TurnEnded:
		if f.owesNotice(settings) {
			f.Unheard.turnEnded(data)
		}
	case *messages.MailSent:
		f.applySent(data)
	case *messages.MailSettled:
		f.applySettled(data)
	case *messages.MailReceived:
		f.applyReceived(data)
	default:
	}
}

// owesNotice is false for a root, and for the rest of a turn that the parent has stopped.
func (f *Feature) owesNotice(settings *messages.SessionCreated) bool {
	return f.NoticeDue && settings.ParentID() != ""
}

func (f *Feature) changeChild(id string, change func(*Child)) {
	if child, known := f.Children[id]; known {
		change(&child)
		f.Children[id] = child
	}
}

func (f *Feature) applySent(mail *messages.MailSent) {
	switch mail.Kind {
	case messages.MailStart:
		if f.Children == nil {
			f.Children = map[string]Child{}
		}
		f.Children[mail.To] = Child{Label: mail.Child.Title, Started: mail.Seq, Awaited: mail.Await, Sent: []uint64{mail.Seq}}
	case messages.MailMessage:
		f.changeChild(mail.To, func(child *Child) { child.Sent = append(child.Sent, mail.Seq) })
	case messages.MailStop:
		f.changeChild(mail.To, func(child *Child) { child.Stopped, child.Done = mail.Seq, mail.Seq })
	case messages.MailDelete:
		delete(f.Children, mail.To)
		delete(f.Received, mail.To)
	case messages.MailReport:
		if mail.Answers {
			f.Unheard.Answers = nil
		}
	case messages.MailNotice:
		f.NoticeDue, f.Unheard = false, Unheard{}
	default:
	}
}

func (f *Feature) applySettled(settled *messages.MailSettled) {
	child := f.Children[settled.To]
	switch {
	case settled.Skipped && settled.Seq == child.Stopped:
		// The child never saw the stop, so what it sends from now on is new.
		f.changeChild(settled.To, func(child *Child) { child.Stopped = 0 })
		return
	case len(child.Sent) == 0 || child.Sent[0] != settled.Seq:
		return
	case settled.Refusal == nil:
		child.Taken = settled.Seq
	case settled.Seq == child.Started:
		delete(f.Children, settled.To)
		return
	}
	child.Sent = child.Sent[1:]
	f.Children[settled.To] = child
}

func (f *Feature) applyReceived(mail *messages.MailReceived) {
	if f.Received == nil {
		f.Received = map[string]Received{}
	}
	f.Received[mail.From] = Received{mail.Seq, mail.Refusal}
	switch mail.Kind {
	case messages.MailStart, messages.MailMessage:
		f.NoticeDue = f.NoticeDue || mail.Refusal == nil
	case messages.MailStop:
		f.NoticeDue, f.Unheard.Latest = false, ""
	case messages.MailNotice:
		f.changeChild(mail.From, func(child *Child) { child.Done = max(child.Done, mail.Seen) })
	default:
	}
}
