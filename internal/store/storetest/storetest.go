// Package storetest is the suite that every [store.Store] must pass, and the
// tools that it is written with.
package storetest

import (
	"encoding/binary"
	"flag"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
)

// Big makes tests go to the full sizes that the contract allows.
var Big = flag.Bool("big", false, "run the store's tests at full size")

// Place makes an empty folder or database, and returns how to open the store there.
type Place func(t testing.TB) Opener

// Opener opens a store in one place, again each time.
type Opener func(*metrics.Metrics) (store.Store, error)

// Run holds the stores of a place to the contract.
func Run(t *testing.T, place Place) {
	for _, suite := range []map[string]func(*Fixture){
		logTests, forkTests, indexTests, wakeTests, userTests, ledgerTests, objectTests, backupTests, loadTests,
	} {
		for name, test := range suite {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(New(t, place))
			})
		}
	}
}

// Fixture is an open store, with short ways to use it that fail the test on any error.
type Fixture struct {
	store.Store
	*require.Assertions
	T       testing.TB
	Metrics *metrics.Metrics
	place   Place
	open    Opener
}

// New opens a store in a new place, until the test ends.
func New(t testing.TB, place Place) *Fixture {
	f := &Fixture{Assertions: require.New(t), T: t, place: place, open: place(t)}
	f.Reopen()
	t.Cleanup(func() { f.NoError(f.Close()) })
	return f
}

// Reopen closes the store, if it is open, and opens it again.
func (f *Fixture) Reopen() {
	if f.Store != nil {
		f.NoError(f.Close())
	}
	f.Metrics = metrics.New()
	opened, err := f.open(f.Metrics)
	f.NoError(err)
	f.Store = opened
}

// Tenant is the tenant of [Key].
const Tenant = "acme"

// Key names a session.
func Key(id string) messages.Key { return messages.Key{Tenant: Tenant, ID: id} }

// Records returns n events after a seq, of size bytes, which differ by their seq and do not compress.
func Records(after uint64, n, size int) []messages.Record {
	var records []messages.Record
	for seq := after + 1; seq <= after+uint64(n); seq++ {
		var seed [32]byte
		binary.BigEndian.PutUint64(seed[:], seq)
		noise := make([]byte, size)
		_, _ = rand.NewChaCha8(seed).Read(noise)
		records = append(records, messages.Record{Seq: seq, Type: "turn/start", JSON: noise})
	}
	return records
}

// Next returns a commit of n small events.
func Next(id string, after uint64, n int) store.Commit {
	return store.Commit{Key: Key(id), Epoch: 1, After: after, Events: Records(after, n, 40), Summary: fmt.Append(nil, id, after)}
}

// Root returns the creation of a top-level session with one event.
func Root(id string) store.Creation {
	return store.Creation{Commit: Next(id, 0, 1), CreatedAt: time.Unix(1_700_000_000, 0)}
}

// Child returns the creation of a descendant with one event.
func Child(id, parent, root string) store.Creation {
	c := Root(id)
	c.ParentID, c.RootID, c.MaxChildren = parent, root, 1000
	return c
}

// Cite returns a change to the citations of one image.
func Cite(id string, delta int) []store.Citation {
	ref := messages.Ref{
		AttachmentID: id, MediaType: "image/png", Bytes: 5, Width: 4, Height: 3, Name: "é.png",
		OriginalDimensions: &messages.Dimensions{Width: 40, Height: 30},
	}
	return []store.Citation{{Ref: ref, Delta: delta}}
}

// Append commits and waits.
func Append(s store.Store, c store.Commit) (spent int64, err error) {
	done := make(chan struct{})
	s.Append(c, func(n int64, failure error) {
		spent, err = n, failure
		close(done)
	})
	<-done
	return spent, err
}

// Commit appends, and returns the tree's count of tokens.
func (f *Fixture) Commit(c store.Commit) int64 {
	f.T.Helper()
	spent, err := Append(f.Store, c)
	f.NoError(err)
	return spent
}

// Refuse appends a commit that must fail.
func (f *Fixture) Refuse(c store.Commit, want error) {
	f.T.Helper()
	_, err := Append(f.Store, c)
	f.ErrorIs(err, want)
}

// Make creates sessions.
func (f *Fixture) Make(creations ...store.Creation) {
	f.T.Helper()
	for _, c := range creations {
		f.NoError(f.Create(f.T.Context(), c))
	}
}

// Drop deletes a session, and returns the ids that went.
func (f *Fixture) Drop(id string) []string {
	f.T.Helper()
	ids, err := f.Delete(f.T.Context(), Key(id))
	f.NoError(err)
	return ids
}

// HeadOf returns a session's head.
func (f *Fixture) HeadOf(id string) store.Head {
	f.T.Helper()
	head, err := f.Head(f.T.Context(), Key(id))
	f.NoError(err)
	return head
}

// Absent checks that there is no such session.
func (f *Fixture) Absent(id string) {
	f.T.Helper()
	_, err := f.Head(f.T.Context(), Key(id))
	f.ErrorIs(err, store.ErrNotFound)
}

// LogOf returns all of a session's events.
func (f *Fixture) LogOf(id string) []messages.Record {
	f.T.Helper()
	events, err := f.Events(f.T.Context(), Key(id), 0, math.MaxUint64, math.MaxInt)
	f.NoError(err)
	return events
}

// Put stores images whose bytes are their ids.
func (f *Fixture) Put(ids ...string) {
	f.T.Helper()
	for _, id := range ids {
		f.NoError(f.PutObject(f.T.Context(), id, []byte(id)))
	}
}

// Holds reports whether an image from Put is stored.
func (f *Fixture) Holds(id string) bool {
	f.T.Helper()
	data, err := f.Object(f.T.Context(), id)
	if err != nil {
		f.ErrorIs(err, store.ErrNotFound)
		return false
	}
	f.Equal(id, string(data))
	return true
}

// Sweep collects every uncited image, and returns how many there were.
func (f *Fixture) Sweep() int {
	f.T.Helper()
	removed, err := f.Collect(f.T.Context(), time.Now().Add(time.Hour), keepNone)
	f.NoError(err)
	return removed
}

func keepNone(string) bool { return false }

// Dump returns all that the store exports.
func (f *Fixture) Dump() []store.Item {
	f.T.Helper()
	return drain(f, f.Export(f.T.Context()))
}

func drain[T any](f *Fixture, values iter.Seq2[T, error]) (all []T) {
	f.T.Helper()
	for value, err := range values {
		f.NoError(err)
		all = append(all, value)
	}
	return all
}

func ids(heads []store.Head) (ids []string) {
	for _, head := range heads {
		ids = append(ids, head.Key.ID)
	}
	return ids
}

func receipt(session, rpcID, answer string) store.Receipt {
	key := store.ReceiptKey{Session: Key(session), Route: "prompt", RPCID: rpcID}
	return store.Receipt{Key: key, Digest: []byte("digest"), Answer: []byte(answer)}
}

func (f *Fixture) answer(r store.Receipt) string {
	f.T.Helper()
	stored, err := f.Receipt(f.T.Context(), r.Key)
	if err != nil {
		f.ErrorIs(err, store.ErrNotFound)
	}
	return string(stored.Answer)
}
