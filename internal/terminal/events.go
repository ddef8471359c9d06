package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"troupe/client"
	"troupe/messages"
)

// EventsOptions say what [Events] prints.
type EventsOptions struct {
	// Session may be empty with Follow, for the status changes of all sessions.
	Session string
	After   uint64
	Follow  bool
	// JSON prints one Event to a line.
	JSON bool
}

// Events prints a session's log. With Follow it goes on until ctx ends.
func Events(ctx context.Context, target Target, options EventsOptions, stdio Stdio) error {
	switch l := linkFor(target, stdio); {
	case options.Follow && options.Session == "":
		return followChanges(ctx, l, options, stdio.Out)
	case options.Follow:
		return followLog(ctx, l, options, stdio.Out)
	case options.Session == "":
		return errors.New("name a session, or use --follow to watch the status of all; troupe sessions lists them")
	default:
		return printLog(ctx, l, options, stdio.Out)
	}
}

func printLog(ctx context.Context, l *link, options EventsOptions, w io.Writer) error {
	out := bufio.NewWriter(w)
	for more := true; more; {
		events, err := call(ctx, l, func(c *client.Client) (events []messages.Event, err error) {
			events, more, err = c.Events(ctx, options.Session, messages.EventsRequest{After: options.After})
			return events, err
		})
		for i := 0; i < len(events) && err == nil; i++ {
			err, options.After = printEvent(out, events[i], options.JSON), events[i].Seq
		}
		if err := errors.Join(err, out.Flush()); err != nil {
			return err
		}
	}
	return nil
}

func followLog(ctx context.Context, l *link, options EventsOptions, out io.Writer) error {
	open := func(c *client.Client) (*client.Stream[messages.Event], error) {
		return c.Subscribe(ctx, options.Session, options.After)
	}
	return followStream(ctx, l, open, func(event messages.Event) error {
		if event.Seq == 0 {
			return nil
		}
		options.After = event.Seq
		return printEvent(out, event, options.JSON)
	})
}

func followChanges(ctx context.Context, l *link, options EventsOptions, out io.Writer) error {
	open := func(c *client.Client) (*client.Stream[messages.Change], error) { return c.Watch(ctx) }
	return followStream(ctx, l, open, func(change messages.Change) error {
		if options.JSON {
			return writeJSON(out, change)
		}
		status := string(change.Data.Status)
		if change.Type == messages.ChangeDeleted {
			status = "deleted"
		}
		line := fmt.Sprintf("%s %s %-7s %s", formatTime(change.Time), change.Data.ID, status, excerpt(change.Data.Title, excerptWidth))
		_, err := fmt.Fprintln(out, printable(line))
		return err
	})
}

func followStream[T any](ctx context.Context, l *link, open func(*client.Client) (*client.Stream[T], error), show func(T) error) error {
	for stream, err := range resume(ctx, l, open) {
		if err != nil {
			return err
		}
		for value, broken := range stream.All() {
			if broken != nil {
				break
			}
			if err := show(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func printEvent(out io.Writer, event messages.Event, asJSON bool) error {
	if asJSON {
		return writeJSON(out, event)
	}
	fmt.Fprintf(out, "%4d %s %-18s ", event.Seq, formatTime(event.Time), printable(event.Type))
	return writeJSON(out, event.Data)
}

func formatTime(t time.Time) string { return t.Local().Format(time.DateTime) }
