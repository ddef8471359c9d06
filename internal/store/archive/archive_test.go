package archive_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"iter"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/internal/store"
	"troupe/internal/store/archive"
	"troupe/internal/store/badger"
	"troupe/internal/store/storetest"
	"troupe/messages"
	"troupe/metrics"
)

var update = flag.Bool("update", false, "write the file of this version in testdata")

func newFolder(t testing.TB) storetest.Opener {
	dir := t.TempDir()
	return func(m *metrics.Metrics) (store.Store, error) { return badger.Open(badger.Config{Dir: dir, Metrics: m}) }
}

// list is a store that is just its items.
type list struct {
	items []store.Item
	end   error
}

func (l *list) Export(context.Context) iter.Seq2[store.Item, error] {
	return storetest.Items(l.items, l.end)
}

func (l *list) Import(_ context.Context, items iter.Seq2[store.Item, error]) error {
	for item, err := range items {
		if err != nil {
			return err
		}
		l.items = append(l.items, item)
	}
	return nil
}

// version1 has one of each item of that version.
func version1() *list {
	key, at := storetest.Key("a"), time.Unix(1_700_000_000, 0)
	return &list{items: []store.Item{
		store.Totals{Sessions: 1, Events: 2, Objects: 1},
		store.Object{ID: "image", Data: []byte("bytes")},
		store.Session{
			Head:   store.Head{Key: key, ParentID: "parent", Epoch: 3, Seq: 2, Activity: store.Parked, Summary: []byte("summary"), CreatedAt: at.UTC(), Ordinal: 4},
			RootID: "root", ExternalID: "\x00\xff", Spent: 5, Descendants: 6,
		},
		store.Events{Key: key, Records: []messages.Record{
			{Seq: 1, Type: "turn/start", JSON: []byte("1,1,1,1,1,")}, {Seq: 2, Type: "turn/start", JSON: []byte("2,2,2,2,2,")},
		}},
		store.Snapshot{Key: key, Data: []byte("state")},
		store.Cited{Key: key, Citation: storetest.Cite("image", 7)[0]},
		store.Answered{Expires: at, Receipt: store.Receipt{
			Key: store.ReceiptKey{Session: key, Route: "route", RPCID: "rpc"}, Digest: []byte("digest"), Answer: []byte("answer"),
		}},
		store.Deleted{Key: storetest.Key("gone"), Expires: at},
	}}
}

func oneOfEach() *list {
	l, at := version1(), storetest.At
	session := l.items[2].(store.Session)
	session.UserID, session.UpdatedAt, session.Bytes = 8, at(1), 9
	session.WakeAt, session.WaitsFor, session.WaitingSince = at(2), "model/main", at(3)
	l.items[2] = session
	l.items = append(l.items,
		store.Cited{Key: session.Key, Citation: storetest.CiteFile("file")[0]},
		store.User{Tenant: "acme", Name: "ann", ID: 8},
		store.Agent{Tenant: "acme", Name: "support", Version: 2, CreatedAt: at(4), Definition: []byte("{}")},
		store.Charged{Tenant: "acme", UserID: 8, Usage: storetest.Used(7, "main", 1)},
	)
	return l
}

func write(t *testing.T, from store.Backups) []byte {
	var file bytes.Buffer
	require.NoError(t, archive.Write(t.Context(), &file, from, nil))
	return file.Bytes()
}

func check(t *testing.T, file []byte) error {
	return archive.Check(t.Context(), bytes.NewReader(file), nil)
}

func TestEveryVersionStaysReadable(t *testing.T) {
	path := func(version int) string { return "testdata/version" + strconv.Itoa(version) + ".backup" }
	if *update {
		require.NoError(t, os.WriteFile(path(archive.Version), write(t, oneOfEach()), 0o644))
	}
	for version, want := range map[int]*list{1: version1(), 2: oneOfEach(), 3: oneOfEach()} {
		file, err := os.ReadFile(path(version))
		require.NoError(t, err)
		restored := &list{}
		require.NoError(t, archive.Restore(t.Context(), iotest.OneByteReader(bytes.NewReader(file)), restored, nil))
		require.Equal(t, want, restored)
		if version == archive.Version {
			require.Equal(t, file, write(t, restored))
		}
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	file := write(t, oneOfEach())
	for i := range file {
		require.ErrorIs(t, check(t, file[:i]), archive.ErrCutShort, "cut at %d", i)
		changed := slices.Clone(file)
		changed[i] ^= 0x40
		want := archive.ErrDamaged
		if i <= bytes.IndexByte(file, '\n') {
			want = archive.ErrFormat
		}
		require.ErrorIs(t, check(t, changed), want, "changed at %d", i)
	}
	require.ErrorIs(t, check(t, append(file, 0)), archive.ErrDamaged)
}

func TestADroppedFrameIsRefused(t *testing.T) {
	const endMarker = 12
	full := oneOfEach()
	file, shorter := write(t, full), write(t, &list{items: full.items[:len(full.items)-1]})
	spliced := slices.Concat(file[:len(shorter)-endMarker], file[len(file)-endMarker:])
	require.ErrorIs(t, check(t, spliced), archive.ErrDamaged)
}

func TestOtherFilesAreNamedAsSuch(t *testing.T) {
	for text, want := range map[string]string{
		"troupe backup 4\n":               "has format 4 and this version reads up to 3",
		"\x1f\x8b\x08":                    "unpack it first",
		strings.Repeat("no line ", 10000): "does not begin as one",
	} {
		err := check(t, []byte(text))
		require.ErrorIs(t, err, archive.ErrFormat)
		require.ErrorContains(t, err, want)
	}
}

func TestAFailedWriteHasNoEndMarker(t *testing.T) {
	broken, short := oneOfEach(), oneOfEach()
	broken.end = errors.New("input/output error")
	short.items = slices.Delete(short.items, 3, 4)
	for _, from := range []*list{broken, short} {
		from.items[1] = store.Object{ID: "image", Data: make([]byte, 1<<20)}
		var file bytes.Buffer
		require.Error(t, archive.Write(t.Context(), &file, from, nil))
		require.ErrorIs(t, check(t, file.Bytes()), archive.ErrCutShort)
	}
}

func TestARefusedRestoreCanBeRepeated(t *testing.T) {
	storetest.Move(storetest.New(t, newFolder), storetest.New(t, newFolder), func(from, to *storetest.Fixture) {
		file := write(t, from)
		to.ErrorIs(archive.Restore(t.Context(), bytes.NewReader(file[:len(file)-1]), to, nil), archive.ErrCutShort)
		to.Equal([]store.Item{store.Totals{}}, to.Dump())
		to.NoError(archive.Restore(t.Context(), bytes.NewReader(file), to, nil))
	})
}

func TestABackupUnderLoadIsConsistent(t *testing.T) {
	from := storetest.New(t, newFolder)
	ctx, stop := context.WithCancel(t.Context())
	var load errgroup.Group
	load.Go(func() error { return storetest.CollectUntil(ctx, from.Store) })
	for worker := range 4 {
		load.Go(func() (err error) {
			for round := worker; err == nil && ctx.Err() == nil; round += 4 {
				err = storetest.CiteAndDelete(t.Context(), from.Store, strconv.Itoa(round), round)
			}
			return err
		})
	}
	for citations := 0; citations < 20; {
		restored := &list{}
		from.NoError(archive.Restore(t.Context(), bytes.NewReader(write(t, from)), restored, nil))
		for _, item := range restored.items {
			if cited, ok := item.(store.Cited); ok {
				id := cited.Ref.AttachmentID
				from.Contains(restored.items, store.Object{ID: id, Data: []byte(id)})
				citations++
			}
		}
	}
	stop()
	from.NoError(load.Wait())
}

func TestALargeBackupStreamsAndReports(t *testing.T) {
	from := storetest.New(t, newFolder)
	rounds := max(storetest.Scale(512, 32), 12)
	for i := range rounds {
		c := storetest.Root(strconv.Itoa(i))
		c.Events, c.Citations = storetest.Records(0, 1000, 1000), storetest.Cite(c.Key.ID, 1)
		from.NoError(from.PutObject(t.Context(), c.Key.ID, make([]byte, 1<<20)))
		from.Make(c)
	}
	from.Reopen()
	base, peak := liveHeap(), int64(0)
	var last archive.Progress
	from.NoError(archive.Write(t.Context(), io.Discard, from, func(p archive.Progress) {
		from.GreaterOrEqual(p.Fraction(), float64(min(last.Bytes, 1))*last.Fraction())
		last, peak = p, max(peak, liveHeap()-base)
	}))
	t.Logf("%d MiB written, with %d MiB more heap", last.Bytes>>20, peak>>20)
	from.Equal(store.Totals{Sessions: uint64(rounds), Events: uint64(rounds) * 1000, Objects: uint64(rounds)}, last.Done)
	from.InDelta(1, last.Fraction(), 0)
	if !*storetest.Big {
		// At full size Badger is still compacting, in the same heap.
		from.Less(peak, int64(12<<20))
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
