package session

import (
	"cmp"
	"maps"
	"slices"

	"troupe/messages"
)

// Family is what a session knows of its parent and children. It holds ids only:
// any of them may be cold, restarting or on another node.
type Family struct {
	// Outbox holds the mail that has not settled, by receiver. The first of each
	// list is under way.
	Outbox map[string][]messages.Mail `json:",omitempty"`
	// Heard holds the last mail from each sender.
	Heard    map[string]Heard `json:",omitempty"`
	Children map[string]Child `json:",omitempty"`
	// Owes says that there has been work since the last notice to the parent.
	Owes bool
}

// Heard is enough to give a repeat the answer that the mail first got.
type Heard struct {
	Seq     uint64
	Refusal *messages.Error `json:",omitzero"`
}

// Child is a direct child. Its numbers are seqs of mail that was sent to it.
type Child struct {
	Label   string
	Started uint64
	// Work is the last start or message that it is known to have taken, and Done
	// the last mail that it is known to have finished with.
	Work uint64
	Done uint64
	// Stopped is the last stop: what it sent before it saw that starts no turn.
	Stopped uint64 `json:",omitzero"`
}

func isWork(kind messages.MailKind) bool {
	return kind == messages.MailStart || kind == messages.MailMessage
}

func (f *Family) running(id string) bool {
	child := f.Children[id]
	return child.Work > child.Done || slices.ContainsFunc(f.Outbox[id], func(mail messages.Mail) bool {
		return isWork(mail.Kind) && mail.Seq > child.Done
	})
}

func (f *Family) anyRunning() bool {
	for id := range f.Children {
		if f.running(id) {
			return true
		}
	}
	return false
}

// childIDs lists the children in the order in which they were started.
func (f *Family) childIDs() []string {
	return slices.SortedFunc(maps.Keys(f.Children), func(a, b string) int {
		return cmp.Compare(f.Children[a].Started, f.Children[b].Started)
	})
}

func (f *Family) changeChild(id string, change func(*Child)) {
	if child, known := f.Children[id]; known {
		change(&child)
		f.Children[id] = child
	}
}

func (f *Family) apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.TurnStarted:
		f.Owes = true
	case *messages.MailSent:
		f.sent(messages.Mail(*data))
	case *messages.MailSettled:
		f.settled(data)
	case *messages.MailReceived:
		put(&f.Heard, data.From, Heard{data.Seq, data.Refusal})
		switch {
		case isWork(data.Kind) && data.Refusal == nil:
			f.Owes = true
		case data.Kind == messages.MailStop:
			f.Owes = false
		case data.Kind == messages.MailNotice:
			f.changeChild(data.From, func(child *Child) { child.Done = max(child.Done, data.Seen) })
		}
	}
}

func (f *Family) sent(mail messages.Mail) {
	put(&f.Outbox, mail.To, append(f.Outbox[mail.To], mail))
	switch mail.Kind {
	case messages.MailStart:
		put(&f.Children, mail.To, Child{Label: mail.Child.Title, Started: mail.Seq})
	case messages.MailStop:
		f.changeChild(mail.To, func(child *Child) { child.Stopped, child.Done = mail.Seq, mail.Seq })
	case messages.MailDelete:
		delete(f.Children, mail.To)
		delete(f.Heard, mail.To)
	case messages.MailNotice:
		f.Owes = false
	default:
	}
}

func (f *Family) settled(settled *messages.MailSettled) {
	queue := f.Outbox[settled.To]
	switch kind := queue[0].Kind; {
	case isWork(kind) && settled.Refusal == nil:
		f.changeChild(settled.To, func(child *Child) { child.Work = settled.Seq })
	case kind == messages.MailStart:
		delete(f.Children, settled.To)
	}
	if f.Outbox[settled.To] = queue[1:]; len(queue) == 1 {
		delete(f.Outbox, settled.To)
	}
}

// send logs mail, which is all that it takes for it to arrive, and returns its seq.
func (d *decision) send(mail messages.Mail) uint64 {
	mail.From, mail.Seq, mail.Seen = d.ID(), d.Seq+1, d.Family.Heard[mail.To].Seq
	d.emit((*messages.MailSent)(&mail))
	if len(d.Family.Outbox[mail.To]) == 1 {
		d.postNext(mail.To)
	}
	return mail.Seq
}

func (d *decision) postNext(to string) {
	if queue := d.Family.Outbox[to]; len(queue) > 0 {
		job := d.newJob()
		put(&d.posts, job, to)
		d.effect(Post{Job: job, Mail: d.endow(queue[0])})
	}
}

func (d *decision) resumeMail() {
	for _, to := range slices.Sorted(maps.Keys(d.Family.Outbox)) {
		d.postNext(to)
	}
}

func (d *decision) mailDelivered(job Job, result MailDelivered) {
	to, posted := d.posts[job]
	if !posted {
		return
	}
	delete(d.posts, job)
	mail := d.Family.Outbox[to][0]
	d.emit(&messages.MailSettled{To: to, Seq: mail.Seq, Refusal: result.Refusal})
	d.postNext(to)
	if call := d.findCall(func(call *Call) bool { return call.Mail == mail.Seq }); call != nil {
		d.mailCallSettled(*call, mail.Kind, result.Refusal)
	}
}

// receive applies mail once. A repeat gets the first answer, and a stranger's
// mail leaves no trace.
func (d *decision) receive(mail *messages.Mail) *messages.Error {
	if !d.related(mail) {
		return messages.Errorf(messages.SubagentNotFound, "%s is not one of your subagents", d.ID())
	}
	if heard := d.Family.Heard[mail.From]; mail.Seq <= heard.Seq {
		return heard.Refusal
	}
	refusal := d.checkImages(mail.Content)
	d.emit(&messages.MailReceived{Kind: mail.Kind, From: mail.From, Seq: mail.Seq, Seen: mail.Seen, Refusal: refusal})
	if refusal != nil {
		return refusal
	}
	switch mail.Kind {
	case messages.MailStart, messages.MailMessage:
		d.acceptOrHold(mail.Mode, messages.InboxItem{
			RPCID: mail.RPCID, Source: cmp.Or(mail.Source, messages.FromParent), Sender: mail.From, Content: mail.Content,
		})
	case messages.MailInterrupt:
		d.cancel()
	case messages.MailStop:
		d.stopTree()
	case messages.MailInherit:
		d.inherit(*mail.Inherit)
	case messages.MailReport, messages.MailNotice:
		d.hearChild(mail)
	case messages.MailDelete:
		// The courier deletes a session without waking it.
	}
	return nil
}

func (d *decision) related(mail *messages.Mail) bool {
	switch mail.Kind {
	case messages.MailReport, messages.MailNotice:
		_, isChild := d.Family.Children[mail.From]
		return isChild
	case messages.MailInterrupt:
		return slices.Contains(d.Settings.Ancestors, mail.From)
	default:
		return mail.From == d.parent()
	}
}
