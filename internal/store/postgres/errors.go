package postgres

import (
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"troupe/internal/store"
)

// PostgreSQL's own SQLSTATEs.
const (
	deadlock = "40P01"
	diskFull = "53100"
)

// refusals are the SQLSTATEs that the functions in the migrations raise or return.
var refusals = map[string]error{
	"TRNOT": store.ErrNotFound,
	"TREXI": store.ErrExists,
	"TREXT": store.ErrExternalID,
	"TRREP": store.ErrRepeated,
	"TRTRE": store.ErrTreeFull,
	"TRFEN": store.ErrFenced,
	"TRGON": store.ErrObjectGone,
}

// sqlState returns the code of an error that rolled its statement back, or "".
// A graver one, which ends the connection, may come after the commit.
func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.SeverityUnlocalized == "ERROR" {
		return failure.Code
	}
	return ""
}

// explain turns the server's errors into the store's.
func (s *Store) explain(err error) error {
	state := sqlState(err)
	if state == diskFull {
		s.fullUntil.Store(time.Now().Add(fullFor).UnixNano())
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	if refusal, ok := refusals[state]; ok {
		return refusal
	}
	return err
}
