package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"troupe/messages"
)

// The exit statuses. Any error that is not an [*Exit] counts as StatusRefused.
const (
	// StatusRefused says that the host did not take the input, or could not be reached.
	StatusRefused = 1
	// StatusFailed says that the turn ended with an error, or that the goal is blocked.
	StatusFailed = 2
	// StatusWaiting says that a question is open.
	StatusWaiting = 3
	// StatusLimit says that the turn met a limit on tokens or steps.
	StatusLimit = 4
	// StatusCancelled says that someone else cancelled the turn or removed the message.
	StatusCancelled = 5
	// StatusTimedOut says that the time limit passed. It is the status that timeout(1) gives.
	StatusTimedOut = 124
	// StatusInterrupted is what shells report for Ctrl-C.
	StatusInterrupted = 130
)

// Exit is an error with an exit status. Its text is safe to print.
type Exit struct {
	Status int
	Err    error
}

func (e *Exit) Error() string { return printable(e.Err.Error()) }

func (e *Exit) Unwrap() error { return e.Err }

// ExitCode returns the status.
func (e *Exit) ExitCode() int { return e.Status }

func exitf(status int, format string, args ...any) error {
	return &Exit{Status: status, Err: fmt.Errorf(format, args...)}
}

// AsExit makes any error but nil an [*Exit].
func AsExit(err error) error {
	if _, is := errors.AsType[*Exit](err); is || err == nil {
		return err
	}
	return &Exit{Status: StatusRefused, Err: err}
}

var errInterrupted = exitf(StatusInterrupted, "interrupted")

// untilInterrupt returns a context that Ctrl-C ends, with errInterrupted as the cause.
// Once release has returned, it takes no more signals.
func untilInterrupt(ctx context.Context, interrupts <-chan os.Signal) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		select {
		case <-interrupts:
			cancel(errInterrupted)
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}

// turnError is nil for a turn that completed.
func turnError(reason messages.TurnEndReason, failure *messages.Failure) error {
	detail := ""
	if failure != nil {
		detail = ": " + failure.Message
	}
	switch reason {
	case messages.EndCompleted:
		return nil
	case messages.EndAborted:
		return exitf(StatusCancelled, "the turn was cancelled")
	case messages.EndMaxTokens:
		return exitf(StatusLimit, "the reply was cut off at the model's limit on output")
	case messages.EndMaxSteps:
		return exitf(StatusLimit, "the turn stopped at its limit on steps")
	case messages.EndBudget:
		return exitf(StatusLimit, "the turn stopped%s", detail)
	default:
		return exitf(StatusFailed, "the turn failed%s", detail)
	}
}
