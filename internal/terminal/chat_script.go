package terminal

import (
	"bufio"
	"context"
	"errors"
	"io"

	"troupe/internal/terminal/editor"
)

// runScript takes each line of in as one input.
func (c *chat) runScript(ctx context.Context, in io.Reader) error {
	lines, unread := make(chan editor.Input), make(chan error, 1)
	go func() {
		defer close(lines)
		unread <- scanLines(ctx, in, c.limits.MaxTextBytes, lines)
	}()
	c.transcript.waiting(c.opened.Retry)
	if err := c.loop(ctx, lines, c.opened.Seq); err != nil {
		return err
	}
	select {
	case err := <-unread:
		if err != nil {
			return err
		}
	default:
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.asked != nil:
		return exitf(StatusWaiting, "the input ended, and the session still waits for an answer")
	case len(c.attached) > 0:
		return exitf(StatusRefused, "the input ended, and these files were never sent: %s", c.attachedNames())
	case c.failure != nil:
		status := StatusRefused
		if exit, ok := errors.AsType[*Exit](c.failure); ok {
			status = exit.Status
		}
		return exitf(status, "not every line went well; see the lines above that start with !")
	default:
		return nil
	}
}

func scanLines(ctx context.Context, in io.Reader, limit int, lines chan<- editor.Input) error {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, limit+len("\r\n"))
	for scanner.Scan() {
		select {
		case lines <- editor.Input{Text: scanner.Text()}:
		case <-ctx.Done():
			return nil
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return overLimit("a line of standard input", limit)
	}
	return scanner.Err()
}
