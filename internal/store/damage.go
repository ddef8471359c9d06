package store

import (
	"context"
	"fmt"
	"strings"

	"troupe/internal/store/codec"
	"troupe/messages"
)

// ErrDamaged is for stored bytes that have changed or gone. Trying again does
// not help. Any method of a [Store] may fail with it.
var ErrDamaged = codec.ErrDamaged

// WayOut tells an operator what to do about damage.
const WayOut = "restore a backup, or copy the sessions that are whole into a new folder with `troupe salvage`"

// Damage is an [ErrDamaged] that has been traced to a file.
type Damage struct {
	File string
	// Problem completes a sentence that starts with the file's name.
	Problem string
}

// Damaged returns the damage to a file.
func Damaged(file, format string, args ...any) *Damage {
	return &Damage{File: file, Problem: fmt.Sprintf(format, args...)}
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%v: %s %s; %s", ErrDamaged, d.File, d.Problem, WayOut)
}

func (d *Damage) Unwrap() error { return ErrDamaged }

// Intact reports whether an object has bytes and, if its id ends with their hash, the right ones.
func (o Object) Intact() bool {
	hash := strings.TrimPrefix(o.ID, SourceOf(o.ID)+"/")
	return len(o.Data) > 0 && (!messages.IsAttachmentID(hash) || messages.AttachmentID(o.Data) == hash)
}

// Files finds damage below the level of records.
type Files interface {
	// CheckFiles reads through the files in which the store keeps its records, and
	// returns those that are damaged. An error means that it could not finish.
	CheckFiles(ctx context.Context) ([]*Damage, error)
}

// Remains is every intact record of a store that may be damaged. Its reads pass
// over what is lost, and its writes fail.
type Remains interface {
	Store
	// Headless returns the sessions that have left some trace but no head.
	Headless(ctx context.Context) ([]messages.Key, error)
	// MayBeStale reports whether a session's latest commits may be among what is lost.
	MayBeStale(ctx context.Context, key messages.Key) (bool, error)
}
