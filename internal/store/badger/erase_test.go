package badger

import (
	"path/filepath"
	"sync"
	"testing"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/storetest"
	"troupe/internal/testenv/harm"
	"troupe/messages"
)

// withoutUpkeep opens a store whose erasure the test drives.
func withoutUpkeep(t *testing.T) (f *storetest.Fixture, s *Store, dir string) {
	dir = t.TempDir()
	f = storetest.New(t, in(dir))
	return f, stopUpkeep(f), dir
}

func stopUpkeep(f *storetest.Fixture) *Store {
	s := f.Store.(*Store)
	s.stop()
	s.upkeep.Wait()
	return s
}

// eraseAll does what the upkeep does when the deadline is near.
func eraseAll(f *storetest.Fixture, s *Store) {
	s.eraseWithin = time.Nanosecond
	f.NoError(s.erase(f.T.Context(), false))
	f.Nil(s.erasure)
}

// requireHeld shows that compression hides none of the texts, so that a search for them can fail.
func requireHeld(f *storetest.Fixture, dir string, texts ...string) {
	for _, text := range texts {
		f.NotEmpty(harm.Holders(f.T, dir, text), text)
	}
}

func secret(id string) store.Creation {
	c := storetest.Root(id)
	c.Events[0].JSON, c.Summary, c.Snapshot = []byte("event of "+id), []byte("summary of "+id), []byte("snapshot of "+id)
	return c
}

func TestErasureWaitsForHalfOfItsDeadline(t *testing.T) {
	f, s, dir := withoutUpkeep(t)
	f.Make(secret("a"))
	f.Drop("a")
	f.NoError(s.erase(t.Context(), true))
	requireHeld(f, dir, "event of a", "summary of a", "snapshot of a")
	eraseAll(f, s)
	f.Empty(harm.Holders(t, dir, "of a"))
	f.ErrorIs(f.Create(t.Context(), secret("a")), store.ErrNotFound)
}

func TestErasureSparesWhatIsInUseAgain(t *testing.T) {
	f, s, dir := withoutUpkeep(t)
	first, second := secret("a"), secret("b")
	first.ExternalID, second.ExternalID = "ticket", "ticket"
	f.Make(first)
	f.Drop("a")
	f.NoError(f.Stage(t.Context(), second.Key, 0, storetest.Records(0, 1, 40), nil))
	f.Make(second)
	eraseAll(f, s)
	f.Empty(harm.Holders(t, dir, "of a"))
	head, err := f.External(t.Context(), storetest.Tenant, "ticket")
	f.NoError(err)
	f.Equal(second.Key, head.Key)
	f.Equal(second.Events, f.LogOf("b"))
}

func TestAForgottenUserAndAnUnfinishedForkAreErased(t *testing.T) {
	f, _, dir := withoutUpkeep(t)
	_, err := f.AddUser(t.Context(), storetest.Tenant, "Ada Lovelace")
	f.NoError(err)
	f.NoError(f.Stage(t.Context(), storetest.Key("fork"), 0, secret("source").Events, nil))
	f.Forget("Ada Lovelace")
	f.Reopen()
	requireHeld(f, dir, "Lovelace", "of source")
	eraseAll(f, stopUpkeep(f))
	f.Empty(harm.Holders(t, dir, "Lovelace", "of source"))
}

func TestADeletedAgentIsErasedAndItsSuccessorIsNot(t *testing.T) {
	f, _, dir := withoutUpkeep(t)
	put := func(definition string) {
		_, err := f.PutAgent(t.Context(), storetest.Tenant, "support", []byte(definition), 0)
		f.NoError(err)
	}
	put("the first prompt")
	put("the second prompt")
	f.NoError(f.DeleteAgent(t.Context(), storetest.Tenant, "support"))
	put("a successor")
	f.Reopen()
	requireHeld(f, dir, "first prompt", "second prompt")
	eraseAll(f, stopUpkeep(f))
	f.Empty(harm.Holders(t, dir, "first prompt", "second prompt"))
	latest, err := f.Agent(t.Context(), storetest.Tenant, "support", 0)
	f.NoError(err)
	f.Equal(3, latest.Version)
}

func TestTheMigrationErasesWhatFormat1HadDeleted(t *testing.T) {
	f, _, dir := withoutUpkeep(t)
	f.Make(secret("a"), secret("b"))
	f.Reopen()
	s := stopUpkeep(f)
	f.Drop("a")
	// Format 1 had neither of these tables.
	f.NoError(s.write(t.Context(), upkeep, func(tx *kv.Tx) error {
		tx.Delete(table(formatTable))
		for entry, err := range tx.Keys(table(eraseTable)) {
			f.NoError(err)
			tx.Delete(entry.Key)
		}
		return nil
	}))
	f.Reopen()
	f.Empty(harm.Holders(t, dir, "of a"))
	f.Len(f.LogOf("b"), 1)
}

func TestErasureRewritesOnlyTheTablesThatItMust(t *testing.T) {
	t.Parallel()
	const sessionBytes, writers = 100_000, 8
	f, s, dir := withoutUpkeep(t)
	ids := make([]string, storetest.Scale(20_000, 20))
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			for i := writer; i < len(ids); i += writers {
				ids[i] = messages.NewSessionID()
				c := secret(ids[i])
				c.Events[0].JSON = append(c.Events[0].JSON, storetest.Records(0, 1, sessionBytes)[0].JSON...)
				f.Make(c)
			}
		})
	}
	wg.Wait()
	// With everything on one level, Badger has no compaction of its own to do.
	f.NoError(s.await(t.Context(), &write{alone: s.db.Flatten}))

	for _, doomed := range [][]string{ids[:1], ids[1 : len(ids)/20]} {
		var texts []string
		for _, id := range doomed {
			f.Drop(id)
			texts = append(texts, "of "+id)
		}
		texts = texts[:min(len(texts), 10)]
		requireHeld(f, dir, texts...)
		before, began := tableSizes(f, dir), time.Now()
		eraseAll(f, s)
		took, after := time.Since(began), tableSizes(f, dir)
		var total, rewritten int64
		for name, size := range before {
			total += size
			if after[name] == 0 {
				rewritten += size
			}
		}
		t.Logf("erasing %d sessions replaced %d of %d MiB in %v", len(doomed), rewritten>>20, total>>20, took)
		f.Empty(harm.Holders(t, dir, texts...))
		if len(doomed) == 1 {
			f.Less(rewritten, total/2)
		}
	}
	f.Len(f.LogOf(ids[len(ids)-1]), 1)
}

func tableSizes(f *storetest.Fixture, dir string) map[string]int64 {
	paths, err := filepath.Glob(filepath.Join(dir, logDir, "*.sst"))
	f.NoError(err)
	sizes := map[string]int64{}
	for _, path := range paths {
		sizes[path] = harm.Size(f.T, path)
	}
	return sizes
}
