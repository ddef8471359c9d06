package terminal

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"troupe/client"
	"troupe/messages"
)

// SessionsOptions say what [Sessions] lists.
type SessionsOptions struct {
	// Filter chooses and orders the top-level sessions. Its Limit and Cursor are not used.
	Filter messages.ListRequest
	// Limit bounds the top-level sessions; 0 means all.
	Limit int
	// Tree puts each session's descendants after it.
	Tree bool
	// JSON prints one Session to a line.
	JSON bool
}

// Sessions lists sessions, latest first.
func Sessions(ctx context.Context, target Target, options SessionsOptions, stdio Stdio) error {
	if options.Limit < 0 {
		return errors.New("--limit is negative; 0 lists all sessions")
	}
	l := &listing{link: linkFor(target, stdio), options: options}
	out := bufio.NewWriter(stdio.Out)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if l.out = table; options.JSON {
		l.out = out
	}
	more, err := l.roots(ctx)
	if err := cmp.Or(err, table.Flush(), out.Flush()); err != nil {
		return err
	}
	switch {
	case more:
		l.screen.note("These are the latest %d; --limit 0 lists all.", options.Limit)
	case l.rows > 0 || options.JSON:
	case options.Filter != messages.ListRequest{Order: options.Filter.Order}:
		l.screen.note("No session matches.")
	default:
		l.screen.note("There are no sessions yet; troupe chat starts one.")
	}
	return nil
}

func linkFor(target Target, stdio Stdio) *link {
	return newLink(target, &screen{display: &streams{out: stdio.Out, err: stdio.Err}})
}

type listing struct {
	*link
	options SessionsOptions
	out     io.Writer
	rows    int
}

// roots reports whether the limit left some out.
func (l *listing) roots(ctx context.Context) (more bool, err error) {
	const pageSize = 500
	request := l.options.Filter
	request.Limit, request.Cursor = pageSize, ""
	for listed := 0; ; {
		if l.options.Limit > 0 {
			request.Limit = min(l.options.Limit-listed, pageSize)
		}
		page, err := call(ctx, l.link, func(c *client.Client) (messages.SessionPage, error) { return c.List(ctx, request) })
		if err != nil {
			return false, err
		}
		for _, session := range page.Sessions {
			if err := l.row(ctx, session, "", ""); err != nil {
				return false, err
			}
		}
		listed, request.Cursor = listed+len(page.Sessions), page.NextCursor
		if request.Cursor == "" || listed > 0 && listed == l.options.Limit {
			return request.Cursor != "", nil
		}
	}
}

// row lists a session after branch, and its descendants after trunk.
func (l *listing) row(ctx context.Context, session messages.Session, branch, trunk string) error {
	if err := l.print(session, branch); err != nil || !l.options.Tree || session.Children == 0 {
		return err
	}
	children, err := call(ctx, l.link, func(c *client.Client) ([]messages.Session, error) { return c.Subagents(ctx, session.ID) })
	if messages.CodeOf(err) == messages.SessionNotFound {
		return nil
	}
	for i := 0; i < len(children) && err == nil; i++ {
		if i == len(children)-1 {
			err = l.row(ctx, children[i], trunk+"└─ ", trunk+"   ")
		} else {
			err = l.row(ctx, children[i], trunk+"├─ ", trunk+"│  ")
		}
	}
	return err
}

func (l *listing) print(session messages.Session, branch string) error {
	const titleWidth = 50
	if l.options.JSON {
		return writeJSON(l.out, session)
	}
	if l.rows++; l.rows == 1 {
		fmt.Fprintln(l.out, "SESSION\tSTATUS\tUPDATED\tMODEL\tTITLE")
	}
	_, err := fmt.Fprintf(l.out, "%s%s\t%s\t%s\t%s\t%s\n", branch, printable(session.ID), printable(string(session.Status)),
		humanize.Time(session.UpdatedAt), excerpt(session.Model, titleWidth), excerpt(session.Title, titleWidth))
	return err
}
