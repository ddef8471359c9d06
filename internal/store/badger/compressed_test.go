package badger

import (
	"bytes"
	"testing"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/internal/store/storetest"
)

// The values are written with sound checksums, so only their decoding can find the damage.
func TestAValueThatDoesNotExpandIsReportedAndNotServed(t *testing.T) {
	f, s, _ := withoutUpkeep(t)
	c := secret("a")
	c.Events[0].JSON = bytes.Repeat([]byte("again and "), 100)
	f.Make(c)
	cut := func(value []byte) []byte {
		compressed := codec.Compress(value)
		f.Less(len(compressed), len(value))
		return compressed[:len(compressed)-1]
	}
	pack, snapshot := cut(codec.Writer{}.Events(c.Events)), cut(c.Events[0].JSON)
	f.NoError(s.write(t.Context(), upkeep, func(tx *kv.Tx) error {
		tx.Set(part(c.Key, eventPart).Fixed(1), pack)
		tx.Set(part(c.Key, snapshotPart), snapshot)
		return nil
	}))
	events, err := s.Events(t.Context(), storetest.Key("a"), 0, 1, 1<<20)
	f.ErrorIs(err, store.ErrDamaged)
	f.Empty(events)
	served, err := s.Snapshot(t.Context(), c.Key)
	f.ErrorIs(err, store.ErrDamaged)
	f.Empty(served)
}
