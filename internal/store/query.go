package store

import (
	"cmp"
	"encoding/base64"
	"math"
	"time"

	"troupe/internal/store/codec"
)

// Query asks for a page of a tenant's top-level sessions, latest first.
type Query struct {
	Tenant string
	// UserID, unless it is NoUser, leaves out everyone else's sessions.
	UserID UserID
	// ByUpdate orders by UpdatedAt instead of CreatedAt. A session that is updated
	// between two pages moves to the front, so the later page does not have it.
	ByUpdate bool
	// Cursor is empty for the first page.
	Cursor string
	Limit  int
}

// Rank is a session's place in a list: a time in microseconds, and its Ordinal.
type Rank struct{ Time, Ordinal int64 }

// Compare returns a negative number if r is the earlier.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.Time, other.Time), cmp.Compare(r.Ordinal, other.Ordinal))
}

// RankOf returns a session's place in the query's order.
func (q Query) RankOf(h Head) Rank {
	if q.ByUpdate {
		return Rank{codec.Micros(h.UpdatedAt), int64(h.Ordinal)}
	}
	return Rank{codec.Micros(h.CreatedAt), int64(h.Ordinal)}
}

// CursorAt returns the cursor of the page that begins with h. With it, a caller
// that filters sessions or bounds a page in bytes can end a page anywhere.
func (q Query) CursorAt(h Head) string {
	rank := q.RankOf(h)
	return base64.RawURLEncoding.EncodeToString(codec.Writer{}.Fixed(uint64(rank.Time)).Fixed(uint64(rank.Ordinal)))
}

// From returns the highest rank that the page may have, or ErrCursor.
func (q Query) From() (Rank, error) {
	if q.Cursor == "" {
		return Rank{math.MaxInt64, math.MaxInt64}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(q.Cursor)
	r := codec.Read(data)
	from := Rank{int64(r.Fixed()), int64(r.Fixed())}
	if err != nil || r.Err() != nil || r.More() {
		return Rank{}, ErrCursor
	}
	return from, nil
}

// Page cuts heads, which may be one more than the limit, to what List returns.
func (q Query) Page(heads []Head) (page []Head, next string) {
	if len(heads) <= q.Limit {
		return heads, ""
	}
	return heads[:q.Limit], q.CursorAt(heads[q.Limit])
}

// Truncate returns t as a store gives it back: to the microsecond, in UTC.
func Truncate(t time.Time) time.Time { return codec.Time(codec.Micros(t)) }
