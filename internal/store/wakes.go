package store

import (
	"context"
	"iter"
	"time"
)

// Wakes finds the sessions that wait for a time or for something outside, in all
// tenants. Such a session costs no memory and nothing at start. The cost of a call
// does not grow with the sessions that it does not return.
//
// A loop's body may use the store, and take its time. A session that commits
// during a loop may come twice, or not at all.
type Wakes interface {
	// Due yields the sessions whose WakeAt is at or before until, earliest first.
	// A session stays due until a commit gives it another WakeAt.
	Due(ctx context.Context, until time.Time) iter.Seq2[Head, error]
	// NextWake returns the earliest WakeAt that is later than after, or the zero time.
	NextWake(ctx context.Context, after time.Time) (time.Time, error)
	// Waiting yields the sessions whose WaitsFor is key, the longest waiting first.
	Waiting(ctx context.Context, key string) iter.Seq2[Head, error]
	// Waits counts the sessions that wait for each key. It leaves out keys with none.
	Waits(ctx context.Context) (map[string]int, error)
}
