package timeline

import (
	"context"

	"troupe/internal/store"
	"troupe/messages"
)

// child is what a parent's stretch of its log tells of a child that took part in the run.
//
// A child's notice or status reports what it has used since its last one, and the run counts
// that when it arrives. The child's part in the run is therefore cut at those reports, and not
// by the clock, so that the lanes add up to the run's usage.
type child struct {
	id, title string
	// isNew says that it was started in this run. Its own events follow the copied ones, if it is a fork.
	isNew  bool
	copied uint64
	// seen is the seq up to which the child's mail had arrived before this run.
	seen uint64
	// lastReport is the seq of the latest notice or status, and reported is the sum of their usage.
	lastReport uint64
	reported   messages.Usage
}

// children collects the children that a log's mail names, in the order in which it first does.
type children struct {
	list []*child
	byID map[string]*child
}

func (c *children) apply(event messages.Event) {
	switch mail := event.Data.(type) {
	case *messages.MailSent:
		if mail.Kind == messages.MailStart {
			c.add(child{id: mail.To, title: mail.Child.Title, isNew: true, copied: mail.ForkSeq})
		} else if givesWork(mail.Kind) {
			c.add(child{id: mail.To, seen: mail.Seen})
		}
	case *messages.MailReceived:
		if isReport(mail.Kind) {
			sender := c.add(child{id: mail.From, seen: mail.Seq - 1})
			sender.lastReport, sender.reported = mail.Seq, sender.reported.Plus(mail.Usage)
		}
	default:
		// Only mail tells of children.
	}
}

// add returns the child with that id, and keeps what is already known of it.
func (c *children) add(first child) *child {
	if known := c.byID[first.id]; known != nil {
		return known
	}
	if c.byID == nil {
		c.byID = map[string]*child{}
	}
	c.list, c.byID[first.id] = append(c.list, &first), &first
	return &first
}

func isReport(kind messages.MailKind) bool {
	return kind == messages.MailNotice || kind == messages.MailStatus
}

// stretch returns the child's part of its log. While the run goes on, that reaches to the log's end.
func (c *child) stretch(ctx context.Context, db store.Store, head store.Head, live bool) (stretch, error) {
	part := stretch{c.copied, c.lastReport}
	if live {
		part.through = head.Seq
	}
	if c.isNew {
		return part, nil
	}
	// Its part begins after its last report to an earlier run or, without one, at its creation.
	for event, err := range backward(ctx, db, head.Key, part.through, &messages.SessionCreated{}, &messages.MailSent{}) {
		if err != nil {
			return part, err
		}
		if mail, isMail := event.Data.(*messages.MailSent); !isMail || isReport(mail.Kind) && event.Seq <= c.seen {
			part.after = event.Seq
			break
		}
	}
	return part, nil
}
