package actors

import (
	"context"
	"errors"

	"troupe/internal/store"
	"troupe/messages"
)

// NewTicket returns a ticket that no other request has.
func (d *Directory) NewTicket() messages.Ticket { return messages.Ticket(d.tickets.Add(1)) }

// Inspect wakes a session, which takes up its unfinished work, and returns it.
func (d *Directory) Inspect(ctx context.Context, key messages.Key) (messages.Session, error) {
	return Value[messages.Session](d.Ask(ctx, key, messages.Envelope{Ticket: d.NewTicket(), Request: &messages.Inspect{}}))
}

// Value unwraps a reply whose value, if it has one, is a T.
func Value[T any](reply messages.Reply) (T, error) {
	value, _ := reply.Value.(T)
	switch {
	case reply.Refusal != nil:
		return value, reply.Refusal
	case reply.JSON != nil:
		err := messages.Unmarshal(reply.JSON, &value)
		return value, err
	default:
		return value, nil
	}
}

var (
	errClosing   = messages.Errorf(messages.HostUnavailable, "the host is shutting down; try again shortly")
	errRestarted = messages.Errorf(messages.HostUnavailable, "the session is restarting; try again with the same rpcId")
	errStillOpen = messages.Errorf(messages.HostUnavailable, "an earlier try of the request is under way; try again with the same rpcId")
	errFull      = messages.Errorf(messages.HostStorageFull, "the host's disk is full; try again when there is room")
)

func notFound(id string) *messages.Error {
	return messages.Errorf(messages.SessionNotFound, "there is no session %.80q", id)
}

func pastTheEnd(seq, last uint64) *messages.Error {
	return messages.Errorf(messages.RequestInvalid, "there is no event %d: the session's last is %d", seq, last)
}

// Refusal words the store's error for a caller. What the caller has no business
// knowing, such as a path, goes to the log.
func (d *Directory) Refusal(key messages.Key, err error) *messages.Error {
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return notFound(key.ID)
	case errors.Is(err, store.ErrFull):
		return errFull
	case errors.Is(err, store.ErrClosed):
		return errClosing
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return messages.Errorf(messages.HostUnavailable, "the request ended early: %v", err)
	}
	d.Log.Error().Err(err).Str("session", key.ID).Msg("the store failed")
	return messages.Errorf(messages.HostUnavailable, "the host's store failed; try again with the same rpcId")
}
