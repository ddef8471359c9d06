// Package timeline is the one view of a run as spans of time: the model calls, tool calls and
// waits of a session and of its descendants. It is folded from their logs, and wakes none of them.
package timeline

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	// MaxSpans is how many spans a timeline lists. It keeps an answer to about 16 MiB.
	MaxSpans = 80_000
	// readers is how many logs one timeline reads at once.
	readers = 4
)

// Read returns the timeline of a session's run or, for the number 0, of its latest.
func Read(ctx context.Context, db store.Store, head store.Head, number int) (messages.Timeline, error) {
	found, err := findRun(ctx, db, head, number)
	if err != nil {
		return messages.Timeline{}, err
	}
	r := &reader{db: db, live: found.end == nil}
	top, err := r.readLane(ctx, head, found.stretch, true)
	if err != nil {
		return messages.Timeline{}, err
	}
	timeline := messages.Timeline{Run: found.number, Earlier: found.earlier, Later: found.later, Start: top.start, End: top.end}
	for level := []*lane{top}; len(level) > 0; {
		for _, l := range level {
			timeline.Lanes, timeline.Usage = append(timeline.Lanes, l.Lane), timeline.Usage.Plus(l.Usage)
			// A person may have set a child to work before its parent had anything to do.
			if !l.start.IsZero() && l.start.Before(timeline.Start) {
				timeline.Start = l.start
			}
		}
		level, err = r.readChildren(ctx, level)
		if err != nil {
			return messages.Timeline{}, err
		}
	}
	if r.live {
		timeline.End = time.Now().UTC()
	} else {
		timeline.Reason = found.end.Reason
	}
	return timeline, nil
}

// reader reads the lanes of one run.
type reader struct {
	db store.Store
	// live says that the run goes on.
	live   bool
	listed atomic.Int64
}

// lane is a [messages.Lane] with what leads on to its children.
type lane struct {
	messages.Lane
	key      messages.Key
	children children
	// start is when the session was set to work, and end is the time of the last event.
	start, end time.Time
}

func (r *reader) readLane(ctx context.Context, head store.Head, part stretch, isTop bool) (*lane, error) {
	summary, err := history.Summary(head)
	if err != nil {
		return nil, err
	}
	l := &lane{Lane: messages.Lane{SessionID: head.Key.ID, Title: summary.Title}, key: head.Key}
	if summary.Agent != nil {
		l.Agent = summary.Agent.Name
	}
	if !isTop {
		l.ParentID = summary.ParentID
	}
	f := newFold()
	err = walk(ctx, r.db, head.Key, part, func(event messages.Event) {
		if l.start.IsZero() && setsToWork(event.Data) {
			l.start = event.Time
		}
		l.end = event.Time
		l.children.apply(event)
		f.apply(event)
		// A compaction that a caller asks of a session at rest is part of no run.
		if isTop && !f.hadTurn {
			f.forget()
		}
	})
	l.Reason = f.reason
	r.list(l, f.result())
	return l, err
}

// list gives a lane the usage of all its spans, and as many of them as the timeline has room for.
func (r *reader) list(l *lane, spans []*span) {
	excess := r.listed.Add(int64(len(spans))) - MaxSpans
	l.Unlisted = min(max(int(excess), 0), len(spans))
	l.Spans = make([]messages.Span, len(spans)-l.Unlisted)
	for i, s := range spans {
		l.Usage = l.Usage.Plus(s.Usage)
		if i < len(l.Spans) {
			l.Spans[i] = s.Span
		}
	}
}

// readChildren returns the lanes of the children that took part in some lanes.
func (r *reader) readChildren(ctx context.Context, parents []*lane) ([]*lane, error) {
	count := 0
	for _, parent := range parents {
		count += len(parent.children.list)
	}
	lanes, next := make([]*lane, count), 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, parent := range parents {
		for _, c := range parent.children.list {
			slot := &lanes[next]
			next++
			group.Go(func() (err error) {
				*slot, err = r.readChild(ctx, parent.key, c)
				return err
			})
		}
	}
	err := group.Wait()
	return slices.DeleteFunc(lanes, func(l *lane) bool { return l == nil }), err
}

// readChild returns nil for a child that did nothing, such as one whose start was refused.
func (r *reader) readChild(ctx context.Context, parent messages.Key, c *child) (*lane, error) {
	if !r.live && c.lastReport == 0 {
		return nil, nil
	}
	l, err := r.readStoredChild(ctx, messages.Key{Tenant: parent.Tenant, ID: c.id}, c)
	switch {
	case !errors.Is(err, store.ErrNotFound):
		return l, err
	case c.lastReport == 0:
		return nil, nil
	default:
		gone := messages.Lane{SessionID: c.id, ParentID: parent.ID, Title: c.title, Deleted: true, Usage: c.reported, Spans: []messages.Span{}}
		return &lane{Lane: gone}, nil
	}
}

func (r *reader) readStoredChild(ctx context.Context, key messages.Key, c *child) (*lane, error) {
	head, err := r.db.Head(ctx, key)
	if err != nil {
		return nil, err
	}
	part, err := c.stretch(ctx, r.db, head, r.live)
	if err != nil {
		return nil, err
	}
	return r.readLane(ctx, head, part, false)
}

// unread lists the types of event that are frequent or large, and tell a timeline nothing.
var unread = []string{
	messages.TypeOf(&messages.SessionCreated{}), messages.TypeOf(&messages.InboxAdded{}), messages.TypeOf(&messages.MailSettled{}),
}

func walk(ctx context.Context, db store.Store, key messages.Key, part stretch, visit func(messages.Event)) error {
	return history.Walk(ctx, db, key, part.after, part.through, func(record messages.Record) error {
		if slices.Contains(unread, record.Type) {
			return nil
		}
		event, err := record.Event()
		if err == nil {
			visit(event)
		}
		return err
	})
}
