package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"troupe/internal/store"
)

// PostgreSQL's own SQLSTATEs.
const (
	deadlock       = "40P01"
	dataCorrupted  = "XX001"
	indexCorrupted = "XX002"
	diskFull       = "53100"
	readOnly       = "25006"
)

// lasting has the SQLSTATEs, or their classes, of failures that time does not mend: a
// missing right, database or table, a wrong password, damaged data, another version's schema.
var lasting = []string{"0A", "22", "23", "28", "3D", "3F", "42", "54", "XX", "TRVER"}

// refusals are the SQLSTATEs that the functions raise or return.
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
	if state == dataCorrupted || state == indexCorrupted {
		return fmt.Errorf("%w; restore a backup of the database: %w", store.ErrDamaged, err)
	}
	if refusal, ok := refusals[state]; ok {
		return refusal
	}
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	if fromServer && slices.ContainsFunc(lasting, func(class string) bool { return strings.HasPrefix(failure.Code, class) }) {
		return fmt.Errorf("%w: %w", store.ErrBroken, err)
	}
	return err
}

// unavailable is explain for a call that has given up on the server.
func (s *Store) unavailable(err error) error {
	err = s.explain(err)
	if errors.Is(err, store.ErrBroken) {
		return err
	}
	return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
}

// CheckFiles implements [store.Files]. The files are the server's, which checks each
// page that it reads if it has data checksums on.
func (*Store) CheckFiles(context.Context) ([]*store.Damage, error) { return nil, nil }
