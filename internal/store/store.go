// Package store is the contract between Troupe and its database. The suite in
// storetest holds every implementation to it.
//
// A write that reports success is synced: it survives a kill and a power cut.
// A read sees every write that had reported success when the read began, and
// none that is not synced. All methods are safe for concurrent use. Byte slices
// that are passed in are not changed afterwards; those returned are the caller's.
package store

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"troupe/messages"
)

var (
	// ErrNotFound is for a session, receipt, citation, object, user or agent that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists is for a session id that is taken.
	ErrExists = errors.New("the session exists")
	// ErrExternalID is for an external id that is taken in its tenant.
	ErrExternalID = errors.New("the external id is taken")
	// ErrRepeated is for a creation whose receipt is already stored.
	ErrRepeated = errors.New("the request was already committed")
	// ErrTreeFull is for a child that its tree has no room for.
	ErrTreeFull = errors.New("the tree is full")
	// ErrFenced is for a commit whose writer is out of date: the log is not where
	// it expects, or a later epoch has written.
	ErrFenced = errors.New("another owner has written to the session")
	// ErrObjectGone is for a commit that cites an object that has been collected.
	ErrObjectGone = errors.New("a cited image is no longer stored")
	// ErrCursor is for a cursor that List did not make.
	ErrCursor = errors.New("the cursor is not valid")
	// ErrFull is for a write that the disk has no room for. Nothing was written.
	ErrFull = errors.New("the disk is full")
	// ErrInvalid is for a write that breaks this contract. Nothing was written.
	ErrInvalid = errors.New("the write is not valid")
	// ErrUnavailable is for a shared store whose server can't be reached, or takes no writes.
	ErrUnavailable = errors.New("the database is not available")
	// ErrBroken is for a failure that trying again will not mend. The operator must act.
	ErrBroken = errors.New("the store needs its operator")
	// ErrClosed is for any call after Close.
	ErrClosed = errors.New("the store is closed")
)

// Format is the version of all that a store keeps. A store migrates an earlier one
// when it is opened, and from then on takes no write from a program of that version.
const Format = 3

// ReceiptLife is how long a receipt, and the id of a deleted session, is remembered.
const ReceiptLife = 7 * 24 * time.Hour

// Store keeps sessions, attachments, agents, users and their usage.
type Store interface {
	Log
	Index
	Wakes
	Objects
	Users
	Agents
	Ledger
	Backups
	Files
	// Writable returns ErrFull, ErrUnavailable, ErrBroken or ErrClosed if a write
	// would fail now. It does no I/O.
	Writable() error
	// Free returns about how many more bytes the store would take, or math.MaxInt64 if
	// it can't know. It does no I/O.
	Free() int64
	// Close finishes the writes that were handed over.
	Close() error
}

// Log keeps each session's events and what is committed with them.
type Log interface {
	// Create publishes a session with its first commit, whose After is 0 or the
	// last seq that was staged. It fails whole with ErrRepeated (checked first),
	// ErrExists, ErrExternalID, ErrTreeFull, ErrObjectGone, or ErrNotFound if
	// the parent or the user is gone or the id is that of a deleted session. With After 0 it
	// discards what was staged; with any other wrong After it fails with ErrFenced.
	Create(ctx context.Context, c Creation) error
	// Stage writes a chunk of a fork's history: events after the seq after, and
	// citations. No read sees them until Create, but the citations keep their
	// objects. With after 0 it first discards what was staged under key. What is
	// never published goes at Delete, or once its writer is gone: after a restart,
	// or in a shared store after an hour without a chunk. It fails with ErrExists
	// on a published session, ErrNotFound on a deleted one, ErrFenced if after is
	// not the last seq staged, and with ErrObjectGone.
	Stage(ctx context.Context, key messages.Key, after uint64, events []messages.Record, citations []Citation) error
	// Append commits c, all or nothing, in one sync with whatever else waits. It
	// does not block. It calls done once, perhaps before it returns, and done must
	// not block either. spent is the tree's count of tokens after the commit.
	// It fails with ErrNotFound, ErrFenced, ErrObjectGone, ErrFull, ErrInvalid or
	// ErrClosed; after any other error the commit may or may not have happened.
	// Commits take effect in the order of the calls.
	Append(c Commit, done func(spent int64, err error))
	// Events returns events with after < seq <= through, in order: all of them,
	// or as many as reach maxBytes, and at least one if there is one. It does not
	// check that the session exists: call Head first, and bound through by it.
	Events(ctx context.Context, key messages.Key, after, through uint64, maxBytes int) ([]messages.Record, error)
	// Snapshot returns the latest snapshot, or nil if there is none.
	Snapshot(ctx context.Context, key messages.Key) ([]byte, error)
	// Receipt returns a receipt that is younger than ReceiptLife.
	Receipt(ctx context.Context, key ReceiptKey) (Receipt, error)
	// Delete removes a session and its descendants in one commit, and returns
	// their ids. Their events, snapshots, receipts and citations follow in the
	// background, through restarts too. It works on a full disk. Where key is only
	// staged, it discards that and fails with ErrNotFound.
	// It fails with ErrFenced, and removes nothing, unless each of the heads in
	// unchanged, which are of the same tree, is still there with the same Seq.
	Delete(ctx context.Context, key messages.Key, unchanged ...Head) ([]string, error)
}

// Index finds sessions. Its cost does not grow with sessions that it does not return.
type Index interface {
	// Head returns a published session.
	Head(ctx context.Context, key messages.Key) (Head, error)
	// External returns the session with an external id.
	External(ctx context.Context, tenant, externalID string) (Head, error)
	// List returns a page of sessions, and the cursor of the next page, or "" after
	// the last. Here and in Children, sessions with the same time go by their Ordinal.
	List(ctx context.Context, q Query) ([]Head, string, error)
	// Children returns a session's direct children, first created first.
	Children(ctx context.Context, key messages.Key) ([]Head, error)
	// Active yields a tenant's sessions whose Activity is not Resting. The loop's
	// body may use the store, and take its time.
	Active(ctx context.Context, tenant string) iter.Seq2[Head, error]
	// Unfinished yields every tenant's sessions of that Activity, on the same terms.
	Unfinished(ctx context.Context) iter.Seq2[Head, error]
	// All yields every session of every tenant, on the same terms.
	All(ctx context.Context) iter.Seq2[Head, error]
	// Citation returns the reference by which a published session cites an image.
	Citation(ctx context.Context, key messages.Key, attachmentID string) (messages.Ref, error)
}

// Objects keeps attachments by their id, once for all tenants. An object whose id
// comes from [DerivedID] is never cited itself: it is backed up with its source,
// and collected with it.
type Objects interface {
	// PutObject stores data unless the same bytes are stored under id; it mends a
	// damaged copy. Either way the object's time as uncited begins anew.
	// It does not hold up Append. A derived object renews its source's time, and
	// fails with ErrObjectGone if that is not stored.
	PutObject(ctx context.Context, id string, data []byte) error
	// Object returns stored bytes, unverified.
	Object(ctx context.Context, id string) ([]byte, error)
	// Collect removes the objects that have been uncited, and not put, since
	// before cutoff, apart from those that keep reports, and frees their disk
	// space. It is atomic, object by object, with PutObject and with commits.
	// Its cost does not grow with the objects that are cited. It works on a full disk.
	// What a deleted session cited counts as uncited from its Delete. Derived objects
	// are neither shown to keep nor counted.
	Collect(ctx context.Context, cutoff time.Time, keep func(id string) bool) (removed int, err error)
}

// DerivedID is the id of something that was made from the object source, such as a
// file's text or the picture of a page. hash is the id that its bytes would have alone.
func DerivedID(source, hash string) string { return source + "/" + hash }

// SourceOf returns the source of a derived object, or "" for any other.
func SourceOf(id string) string {
	if source, _, derived := strings.Cut(id, "/"); derived {
		return source
	}
	return ""
}

// Activity says whether a session needs anything.
type Activity uint8

const (
	// Resting is idle, with nothing to send.
	Resting Activity = iota
	// Parked waits for an answer, a child, its WakeAt or its WaitsFor, which will wake it.
	Parked
	// Unfinished has work that goes on unprompted, so start-up wakes it.
	Unfinished
)

// Head is the latest commit of a session. Its times are in UTC, to the microsecond.
type Head struct {
	Key      messages.Key
	ParentID string
	Epoch    uint64
	Seq      uint64
	Activity Activity
	Summary  []byte

	UserID               UserID
	CreatedAt, UpdatedAt time.Time
	// Ordinal is unique, and follows the order in which sessions were published.
	Ordinal uint64

	WakeAt   time.Time
	WaitsFor string
	// WaitingSince is the UpdatedAt of the commit that began the wait for WaitsFor.
	WaitingSince time.Time

	// Bytes is the size of the session's events and of the attachments that it cites.
	// A fork counts its history again, and an attachment counts for each session.
	Bytes int64
}

// Commit is one atomic write to a session. It may have no events.
type Commit struct {
	Key messages.Key
	// Epoch is at least the head's, and After is the head's Seq.
	Epoch uint64
	After uint64
	// Events count on from After. Each is at most 32 MiB, all together 256 MiB.
	Events   []messages.Record
	Activity Activity
	// Summary replaces the head's. Snapshot, at most 32 MiB, does so unless nil.
	Summary  []byte
	Snapshot []byte
	// Citations name each attachment at most once.
	Citations []Citation
	// Receipts replace any with the same key.
	Receipts []Receipt
	// Spend is added to the count of tokens that the session's whole tree shares,
	// after Refill, if it is set, has put that count back to 0.
	Refill bool
	Spend  int64
	// Usage is added to the ledger, under the session's user.
	Usage []Usage
	// UpdatedAt is the session's latest activity. The zero time keeps the head's,
	// which begins as CreatedAt.
	UpdatedAt time.Time
	// WakeAt and WaitsFor replace the head's, so every commit must repeat them for
	// as long as they hold. WakeAt is zero for none, or after 1970. WaitsFor is
	// empty, or a key of up to 256 bytes that many sessions share, such as "model/NAME".
	WakeAt   time.Time
	WaitsFor string
	// Urgent lets a commit that stops work use the room that a full disk keeps for deletions.
	Urgent bool
}

// Creation is a session's first commit and what never changes about it.
type Creation struct {
	Commit
	// ParentID and RootID are empty for a top-level session.
	ParentID string
	RootID   string
	// MaxChildren is how many descendants the root may have at once.
	MaxChildren int
	// ExternalID is any text of up to 256 bytes, or empty.
	ExternalID string
	CreatedAt  time.Time
	// UserID is ignored for a child, which has its root's.
	UserID UserID
}

// Citation changes how often a session cites an image. At 0 it no longer does.
type Citation struct {
	Ref   messages.Ref
	Delta int
}
