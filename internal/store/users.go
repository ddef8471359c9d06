package store

import (
	"context"
	"math"
	"math/rand/v2"
)

// Users gives each end user of a tenant an id. Indexes and the ledger hold only the
// id, so forgetting a user removes one record.
type Users interface {
	// AddUser returns the id of a name, which is any text of 1 to 256 bytes. It
	// writes only if the name has no id yet.
	AddUser(ctx context.Context, tenant, name string) (UserID, error)
	// User returns the id of a name.
	User(ctx context.Context, tenant, name string) (UserID, error)
	// ForgetUser removes a name, and leaves the user's usage without one. It returns the id that
	// the name had, or ErrNotFound. Create takes no top-level session of that id from then on, and
	// List finds all that it took before. This and DropUser work on a full disk.
	ForgetUser(ctx context.Context, tenant, name string) (UserID, error)
	// ForgottenUsers returns those that are forgotten and not yet dropped. They have no Name.
	ForgottenUsers(ctx context.Context) ([]User, error)
	// DropUser records that a forgotten user has no session left. It does nothing to any other id.
	DropUser(ctx context.Context, tenant string, id UserID) error
}

// UserID is positive and random. A name that is forgotten and added again gets a
// new one, so a token that holds the id is revoked once User no longer returns it.
type UserID int64

// NoUser is the UserID of what belongs to no end user.
const NoUser UserID = 0

// NewUserID is for implementations of AddUser. An id must be unique, but is no secret.
func NewUserID() UserID { return UserID(rand.Int64N(math.MaxInt64) + 1) }
