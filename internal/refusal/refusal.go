// Package refusal turns the host's own errors into what a caller is told.
package refusal

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/messages"
)

// Refusals that don't depend on the request.
var (
	Closing = messages.Errorf(messages.HostUnavailable, "the host is shutting down; try again shortly")
	Full    = messages.Errorf(messages.HostStorageFull, "the host's disk is full; try again when there is room")
	Away    = messages.Errorf(messages.HostUnavailable, "the host's database is not available; try again with the same rpcId")
	Broken  = messages.Errorf(messages.HostInternal,
		"the host's store has failed, and trying again will not help until its operator has acted; the host's log has the cause")
	UserGone = messages.Errorf(messages.RequestUnauthorized, "the user has been deleted")
	// UserStorageFull names no figure, since that would tell of the tenant's.
	UserStorageFull = messages.Errorf(messages.TenantStorageFull, "your conversations take all the room that you may have; delete some to make more").
			Because(messages.UserStorageFull)
	Damaged = messages.Errorf(messages.HostDamaged,
		"data that this request needs is damaged on the host, and trying again will not help; the host's log names the file and the way out")
)

// MayPass reports whether a refusal may end without a change to the session or this program.
func MayPass(err error) bool {
	refused, ok := errors.AsType[*messages.Error](err)
	// It is compared by value, since it may have come from another node.
	return ok && (refused.Code == messages.HostUnavailable || *refused == *Broken)
}

// NotFound refuses a session that does not exist, or that the caller may not see.
func NotFound(id string) *messages.Error {
	return messages.Errorf(messages.SessionNotFound, "there is no session %.80q", id)
}

// PastTheEnd refuses a seq that the session's log has not reached.
func PastTheEnd(seq, last uint64) *messages.Error {
	return messages.Invalid("there is no event %d: the session's last is %d", seq, last)
}

// For returns the refusal for an error that a request on the session id met.
// Details that a caller must not see, such as a path, go to the log instead.
func For(err error, id string, log *zerolog.Logger) *messages.Error {
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return NotFound(id)
	case errors.Is(err, store.ErrFull):
		return Full
	case errors.Is(err, store.ErrClosed):
		return Closing
	case errors.Is(err, store.ErrUnavailable):
		return Away
	case errors.Is(err, store.ErrDamaged):
		log.Error().Err(err).Str("session", id).Msg("a request met damaged data")
		return Damaged
	case errors.Is(err, store.ErrBroken):
		log.Error().Err(err).Str("session", id).Msg("the store has failed, and needs its operator")
		return Broken
	case errors.Is(err, messages.ErrUnknownEvent):
		log.Error().Err(err).Str("session", id).Msg("a newer version of Troupe wrote this session; upgrade this host")
		return messages.Errorf(messages.HostInternal, "a newer version of Troupe wrote this session (%v); the host must be upgraded to use it", err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return messages.Errorf(messages.HostUnavailable, "the request ended early: %v", err)
	}
	log.Error().Err(err).Str("session", id).Msg("the store failed")
	return messages.Errorf(messages.HostUnavailable, "the host's store failed; try again with the same rpcId")
}
