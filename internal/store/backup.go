package store

import (
	"context"
	"errors"
	"iter"
	"time"

	"troupe/messages"
)

// ErrNotEmpty is for an Import into a store that holds anything.
var ErrNotEmpty = errors.New("the store is not empty; restore into a new folder or database")

// Exporter is the source of a backup. [Backups] has the contract.
type Exporter interface {
	Export(ctx context.Context) iter.Seq2[Item, error]
}

// Backups moves everything out of one store and into another, of any kind.
type Backups interface {
	// Export yields the store as one moment left it, while writes go on, in
	// bounded memory: Totals first, then each cited Object, with derived ones after
	// their source, then each published Session, then the rest. The loop's body may use the store, and take its time.
	Export(ctx context.Context) iter.Seq2[Item, error]
	// Import fills an empty store with what Export yielded, or fails with
	// ErrNotEmpty. If items or a write fails, or the process dies, the store is
	// empty again. Nothing else may use the store meanwhile.
	Import(ctx context.Context, items iter.Seq2[Item, error]) error
}

// Item is a piece of an export: a value of one of the types in this file.
type Item interface{ item() }

func (Totals) item()   {}
func (Object) item()   {}
func (Session) item()  {}
func (Events) item()   {}
func (Snapshot) item() {}
func (Cited) item()    {}
func (Answered) item() {}
func (Deleted) item()  {}
func (User) item()     {}
func (Agent) item()    {}
func (Charged) item()  {}

// Totals counts what an export holds.
type Totals struct {
	Sessions, Events, Objects uint64
}

// Object is an attachment, or something derived from one. One whose bytes were lost has no Data.
type Object struct {
	ID   string
	Data []byte
}

// Session is a head and all that is kept beside it.
type Session struct {
	Head
	RootID     string
	ExternalID string
	// Spent and Descendants are a root's counts for its tree.
	Spent, Descendants int64
}

// Events is a few consecutive events of a session, at least one.
type Events struct {
	Key     messages.Key
	Records []messages.Record
}

// Snapshot is a session's latest snapshot.
type Snapshot struct {
	Key  messages.Key
	Data []byte
}

// Cited is how often a session cites an image, in Delta.
type Cited struct {
	Key messages.Key
	Citation
}

// Answered is a receipt.
type Answered struct {
	Receipt
	Expires time.Time
}

// Deleted is the id of a deleted session, which can't be used until it expires.
type Deleted struct {
	Key     messages.Key
	Expires time.Time
}

// User is an end user's name and id. One who is forgotten, and may still have sessions, has no name.
type User struct {
	Tenant, Name string
	ID           UserID
}

// Charged is a row of the ledger.
type Charged struct {
	Tenant string
	UserID UserID
	Usage
}

// Exporting turns a function that hands over items, and stops at emit's error,
// into what Export returns.
func Exporting(export func(emit func(Item) error) error) iter.Seq2[Item, error] {
	stopped := errors.New("the loop has ended")
	return func(yield func(Item, error) bool) {
		err := export(func(item Item) error {
			if !yield(item, nil) {
				return stopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(nil, err)
		}
	}
}
