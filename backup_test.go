package troupe_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// newFamily returns a rig whose session is idle, with an image, a snapshot, and a child with another image.
func newFamily(t *testing.T) (r *rig.Rig, child string) {
	r = rig.New(t, nil, troupe.Options{Models: []registry.Model{rig.InstantModel(0)}})
	r.Wait(r.Send(rig.TextPart(strings.Repeat("long ", 4000)), rig.ImagePart(mock.PNG(1))))
	return r, startChild(r, r.ID, rig.ImagePart(mock.PNG(2)))
}

// startChild returns once the child has finished, and all have heard of that.
func startChild(r *rig.Rig, parent string, content ...messages.Part) string {
	child, err := r.StartSubagent(r.Ctx, parent, messages.SubagentRequest{Content: content})
	require.NoError(r.T, err)
	awaitIdle(r)
	return child.ID
}

// awaitIdle returns when no session has work.
func awaitIdle(r *rig.Rig) {
	for moved := true; moved; {
		moved = false
		for head, err := range r.Store.Active(r.Ctx, messages.Operator) {
			require.NoError(r.T, err)
			for _, err := range r.Follow(r.Ctx, head.Key.ID, head.Seq) {
				require.NoError(r.T, err)
				moved = true
				break
			}
		}
	}
}

func newStorage(t *testing.T) *troupe.Storage {
	storage, err := troupe.OpenStorage(troupe.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, storage.Close()) })
	return storage
}

func TestABackupRestoresOnlyWholeAndOnlyOnce(t *testing.T) {
	r, _ := newFamily(t)
	want, err := r.Verify(r.Ctx)
	require.NoError(t, err)
	require.Equal(t, troupe.Report{Sessions: 2, Events: want.Events, Images: 2, Findings: []troupe.Finding{}}, want)
	var backup bytes.Buffer
	var last troupe.Progress
	require.NoError(t, r.Backup(r.Ctx, &backup, func(p troupe.Progress) { last = p }))
	require.EqualValues(t, backup.Len(), last.Bytes)

	storage := newStorage(t)
	require.ErrorContains(t, storage.Restore(r.Ctx, bytes.NewReader(backup.Bytes()[:backup.Len()-1]), nil), "cut short")
	require.NoError(t, storage.Restore(r.Ctx, bytes.NewReader(backup.Bytes()), nil))
	require.ErrorIs(t, storage.Restore(r.Ctx, &backup, nil), store.ErrNotEmpty)
	got, err := storage.Verify(r.Ctx)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// damage changes an item of an export, or drops it by returning nil.
type damage func(store.Item) store.Item

func damageEach[T store.Item](change func(*T) (keep bool)) damage {
	return func(item store.Item) store.Item {
		if typed, ok := item.(T); ok {
			if !change(&typed) {
				return nil
			}
			return typed
		}
		return item
	}
}

func (d damage) apply(items iter.Seq2[store.Item, error]) iter.Seq2[store.Item, error] {
	return func(yield func(store.Item, error) bool) {
		for item, err := range items {
			if item = d(item); (item != nil || err != nil) && !yield(item, err) {
				return
			}
		}
	}
}

func replaceInEvents(old, replacement string) damage {
	return damageEach(func(e *store.Events) bool {
		for i := range e.Records {
			e.Records[i].JSON = bytes.Replace(e.Records[i].JSON, []byte(old), []byte(replacement), 1)
		}
		return true
	})
}

// misexported is a store whose export says what no import would let in.
type misexported struct {
	store.Store
	damage damage
}

func (m misexported) Export(ctx context.Context) iter.Seq2[store.Item, error] {
	return m.damage.apply(m.Store.Export(ctx))
}

func TestVerifyFindsEachKindOfDamage(t *testing.T) {
	r, _ := newFamily(t)
	verify := func(t *testing.T, storage *troupe.Storage, want string) {
		report, err := storage.Verify(r.Ctx)
		require.NoError(t, err)
		require.Len(t, report.Findings, report.Damaged)
		require.True(t, slices.ContainsFunc(report.Findings, func(f troupe.Finding) bool { return strings.Contains(f.Text, want) }), "%v", report.Findings)
	}
	for want, damage := range map[string]damage{
		"its log should have":          damageEach(func(e *store.Events) bool { return e.Records[0].Seq != 2 }),
		"event 2 is damaged":           replaceInEvents(`{"seq":2,`, `{"seq":2;`),
		"event 3 stands where 2":       replaceInEvents(`{"seq":2,`, `{"seq":3,`),
		"snapshot disagrees with its ": replaceInEvents("long long", "long lung"),
	} {
		t.Run(want, func(t *testing.T) {
			storage := newStorage(t)
			require.NoError(t, troupe.StoreOf(storage).Import(r.Ctx, damage.apply(r.Store.Export(r.Ctx))))
			verify(t, storage, want)
		})
	}
	for want, damage := range map[string]damage{
		"is missing":              damageEach(func(*store.Object) bool { return false }),
		"does not match its hash": damageEach(func(o *store.Object) bool { o.Data[40]++; return true }),
		"snapshot can't be read":  damageEach(func(s *store.Snapshot) bool { s.Data = s.Data[:100]; return true }),
		"citations disagree":      damageEach(func(c *store.Cited) bool { c.Delta++; return true }),
		"head disagrees":          damageEach(func(s *store.Session) bool { s.Activity = store.Parked; return true }),
		"head disagrees with":     damageEach(func(s *store.Session) bool { s.Summary = []byte("{}"); return true }),
		"its parent":              damageEach(func(s *store.Session) bool { s.ParentID = strings.ToUpper(s.ParentID); return true }),
		"tree is counted as 2":    damageEach(func(s *store.Session) bool { s.Descendants++; return true }),
	} {
		t.Run(want, func(t *testing.T) { verify(t, troupe.StorageOn(misexported{r.Store, damage}), want) })
	}
}

func TestVerifyPassesOverASessionThatIsDeletedMeanwhile(t *testing.T) {
	r, _ := newFamily(t)
	deleting := damageEach(func(*store.Totals) bool { return r.Delete(r.Ctx, r.ID) == nil })
	report, err := troupe.StorageOn(misexported{r.Store, deleting}).Verify(r.Ctx)
	require.NoError(t, err)
	require.EqualValues(t, 2, report.Sessions)
	require.Empty(t, report.Findings)
}

func TestExport(t *testing.T) {
	r, child := newFamily(t)
	var exported bytes.Buffer
	require.NoError(t, r.Export(r.Ctx, &exported, r.ID))
	archive, err := zip.NewReader(bytes.NewReader(exported.Bytes()), int64(exported.Len()))
	require.NoError(t, err)
	read := func(format string, args ...any) []byte {
		data, err := fs.ReadFile(archive, fmt.Sprintf(format, args...))
		require.NoError(t, err)
		return data
	}
	require.Len(t, archive.File, 6)
	for i, id := range []string{r.ID, child} {
		records, _, err := r.Events(r.Ctx, id, messages.EventsRequest{})
		require.NoError(t, err)
		var want strings.Builder
		for _, record := range records {
			fmt.Fprintf(&want, "%s\n", record.JSON)
		}
		require.Equal(t, want.String(), string(read("%s/events.jsonl", id)))
		var view messages.Session
		require.NoError(t, messages.Unmarshal(read("%s/session.json", id), &view))
		require.EqualValues(t, len(records), view.Seq)
		require.Equal(t, mock.PNG(i+1), read("images/%x.png", sha256.Sum256(mock.PNG(i+1))))
	}

	require.Equal(t, messages.SessionNotFound, messages.CodeOf(r.As("other").Export(r.Ctx, io.Discard, r.ID)))
	exported.Reset()
	r.Store.OnObject.Set(func(data []byte) { data[40]++ })
	require.ErrorContains(t, r.Export(r.Ctx, &exported, r.ID), "does not match its hash")
	require.Zero(t, exported.Len())
}
