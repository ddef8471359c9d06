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
	// BeganAsChild says that the conversation began in a child, whoever has forked it since.
	BeganAsChild bool `json:",omitzero"`
	// Received holds the last mail from each sender.
	Received map[string]Received `json:",omitempty"`
	// NoticeDue says that there has been work since the last notice to the parent.
	NoticeDue bool
	Unheard   Unheard `json:",omitzero"`
	// Engaged says that the parent takes this session to be working, or will once the mail has arrived.
	Engaged bool `json:",omitzero"`
	// Unreported is what this session and those below it have used that the parent has not been told of.
	Unreported messages.Usage `json:",omitzero"`
	// Deleting holds the seq of the delete that is on its way to each child that was working.
	Deleting map[string]uint64 `json:",omitempty"`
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
	// Rested is the last mail that the child had seen when it and all below it came to
	// rest. Working says that it has since told of work.
	Rested  uint64 `json:",omitzero"`
	Working bool   `json:",omitzero"`
}

func (c Child) hasWorkAfter(seq uint64) bool {
	return c.Taken > seq || len(c.Sent) > 0 && c.Sent[len(c.Sent)-1] > seq
}

// running reports whether the model can expect a notice from the child.
func (c Child) running() bool { return c.hasWorkAfter(c.Done) }

// busy is also true of a child that a person has set to work, and of one that is still stopping.
func (c Child) busy() bool { return c.Working || c.hasWorkAfter(c.Rested) }

// WorksElsewhere reports whether any descendant is known to be working.
func (f *Feature) WorksElsewhere() bool {
	for _, child := range f.Children {
		if child.busy() {
			return true
		}
	}
	return len(f.Deleting) > 0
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
	if settings.ParentID() != "" {
		f.Unreported = f.Unreported.Plus(feature.UsedByTree(event.Data))
	}
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		// A fork has its source's conversation, but not its children.
		*f = Feature{BeganAsChild: f.BeganAsChild || event.Seq == 1 && data.ParentID() != ""}
	case *messages.TurnStarted:
		f.NoticeDue = true
	case *messages.AssistantMessage:
		if f.owesNotice(settings) {
			f.Unheard.replied(data)
		}
	case *messages.OutputRejected:
		f.Unheard.rejected()
	case *messages.TurnEnded:
		if f.owesNotice(settings) {
			f.Unheard.turnEnded(data)
		}
	case *messages.RunEnded:
		if f.owesNotice(settings) {
			f.Unheard.runEnded(data)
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
		f.changeChild(mail.To, func(child *Child) {
			child.Stopped, child.Done = mail.Seq, mail.Seq
			if !mail.Await {
				// An earlier version sent this stop, and no answer to it will come.
				child.Rested = mail.Seq
			}
		})
	case messages.MailDelete:
		if f.Children[mail.To].busy() {
			if f.Deleting == nil {
				f.Deleting = map[string]uint64{}
			}
			f.Deleting[mail.To] = mail.Seq
		}
		delete(f.Children, mail.To)
		delete(f.Received, mail.To)
	case messages.MailReport:
		if mail.Answers {
			f.Unheard.Answers = nil
		}
	case messages.MailNotice:
		f.NoticeDue, f.Unheard = false, Unheard{}
		fallthrough
	case messages.MailStatus:
		f.Engaged, f.Unreported = mail.Working, messages.Usage{}
	default:
	}
}

func (f *Feature) applySettled(settled *messages.MailSettled) {
	child := f.Children[settled.To]
	switch {
	case settled.Seq == f.Deleting[settled.To]:
		delete(f.Deleting, settled.To)
		return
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
		if mail.Refusal == nil {
			f.NoticeDue, f.Engaged = true, true
		}
	case messages.MailStop:
		f.NoticeDue, f.Unheard.Latest = false, ""
		if !mail.Await {
			f.Engaged, f.Unreported = false, messages.Usage{}
		}
	case messages.MailNotice, messages.MailStatus:
		f.changeChild(mail.From, func(child *Child) {
			if mail.Kind == messages.MailNotice {
				child.Done = max(child.Done, mail.Seen)
			}
			child.Working = mail.Working
			if !mail.Working {
				child.Rested = max(child.Rested, mail.Seen)
			}
		})
	default:
	}
}
