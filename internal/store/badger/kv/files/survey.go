package files

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"

	"troupe/internal/store"
)

const valueLogExt = ".vlog"

// Folder is what [Survey] found.
type Folder struct {
	// Damage holds the reasons why Badger must not open the folder.
	Damage []*store.Damage
	// Version is the latest whole transaction, and 0 in a folder that has had none.
	Version uint64
	Mark    Mark
	// TableBytes is the size of all tables.
	TableBytes int64
	// MayLackLog says that a folder without a mark was not closed, and has no write-ahead
	// log. A kill leaves that while Badger closes or drops keys, and so does a lost log.
	MayLackLog bool

	dir      string
	manifest manifest
	// unlisted holds the tables that the manifest has never listed.
	unlisted []uint64
	// manifestIsBehind says that some of those may be needed.
	manifestIsBehind bool
	logs             []*writeLog
	// gaps holds the latest version of each run of transactions that is missing.
	gaps []uint64
	// disposable holds the files that have nothing of ours.
	disposable []string
	// wasKilled says that Badger was not closed.
	wasKilled bool
}

// Survey finds out whether Badger can open dir without failing or losing anything.
// It changes nothing. Of each table it reads only the index and the last block.
func Survey(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if f.Mark, err = readMark(dir); err != nil {
		return nil, err
	}
	tables, err := f.readEntries(entries)
	if err != nil {
		return nil, err
	}
	// The logs were read first, so one that a running Badger has flushed since is in the manifest.
	f.manifest, err = readManifest(ManifestPath(f.dir))
	if _, missing := os.Stat(ManifestPath(f.dir)); errors.Is(missing, os.ErrNotExist) && len(tables)+len(f.logs) == 0 && f.Mark.Synced == 0 {
		return f, nil
	}
	f.manifestIsBehind = err != nil
	if err := f.note(err); err != nil {
		return nil, err
	}
	for _, id := range tables {
		if _, known := f.manifest.removed[id]; !known {
			f.unlisted = append(f.unlisted, id)
		}
	}
	return f, f.checkVersions()
}

// ManifestPath names the manifest, whether or not it exists.
func ManifestPath(dir string) string { return filepath.Join(dir, badger.ManifestFilename) }

// Tables names the tables that the manifest lists.
func (f *Folder) Tables() (paths []string) {
	for _, id := range slices.Sorted(maps.Keys(f.manifest.levels)) {
		paths = append(paths, table.NewFilename(id, f.dir))
	}
	return paths
}

// note keeps err if it is damage, once for each file, and returns any other error.
func (f *Folder) note(err error) error {
	damage, err := asDamage(err)
	if damage != nil && !slices.ContainsFunc(f.Damage, func(d *store.Damage) bool { return d.File == damage.File }) {
		f.Damage = append(f.Damage, damage)
	}
	return err
}

func (f *Folder) readEntries(entries []os.DirEntry) (tables []uint64, err error) {
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(f.dir, entry.Name())
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		id, isTable := table.ParseFileID(name)
		switch ext := filepath.Ext(name); {
		case isTable:
			tables, f.TableBytes = append(tables, id), f.TableBytes+info.Size()
		case ext == LogExt && info.Size() > 0:
			log, err := readLog(path)
			if err != nil {
				return nil, err
			}
			f.logs = append(f.logs, log)
		// Badger makes a log before sizing it and empties it before removing it, so a
		// kill can leave an empty one. No value goes to the value log, and no key is kept.
		case ext == LogExt, ext == valueLogExt, name == "DISCARD", name == badger.KeyRegistryFileName:
			f.disposable = append(f.disposable, path)
			f.wasKilled = f.wasKilled || (ext == valueLogExt && info.Size() > logHeaderBytes)
		}
	}
	slices.SortFunc(f.logs, func(a, b *writeLog) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), strings.Compare(a.path, b.path))
	})
	return tables, nil
}

// checkVersions holds the tables and then the logs to one unbroken run of
// transactions, which reaches the mark.
func (f *Folder) checkVersions() error {
	for _, path := range f.Tables() {
		newest, err := checkOpens(path)
		if err := f.note(err); err != nil {
			return err
		}
		f.Version = max(f.Version, newest)
	}
	if err := f.checkUnlisted(); err != nil {
		return err
	}
	// Where the manifest or a table is unreadable, a gap after the tables is no news.
	explained := len(f.Damage) > 0
	// Before Mark.Since, compaction may have removed every trace of a transaction.
	gapsFrom := f.Mark.Since
	// The same holds where an earlier version went on after the mark was made.
	if len(f.logs) > 0 && !slices.ContainsFunc(f.logs[0].whole, Record.isVersion) {
		gapsFrom = 0
	}
	for _, log := range f.logs {
		if gapsFrom != 0 && log.first > max(f.Version+1, gapsFrom) && !explained {
			f.noteGap(log.path, log.first-1, "should follow a write-ahead log that is missing or cut short")
		}
		if log.damage != nil {
			f.Damage = append(f.Damage, log.damage)
		}
		if log.last != 0 {
			f.Version, gapsFrom, explained = max(f.Version, log.last), 1, false
		}
		explained = explained || log.damage != nil
	}
	newest := filepath.Join(f.dir, "*"+LogExt)
	if len(f.logs) > 0 {
		newest = f.logs[len(f.logs)-1].path
	}
	if !explained && f.Version < f.Mark.Synced {
		f.noteGap(newest, f.Mark.Synced, fmt.Sprintf(
			"is missing, cut short or damaged: transaction %d was synced, and the last one left is %d", f.Mark.Synced, f.Version))
	}
	f.MayLackLog = f.Mark == Mark{} && f.wasKilled && len(f.logs) == 0
	return nil
}

func (f *Folder) noteGap(path string, newest uint64, problem string) {
	f.gaps = append(f.gaps, newest)
	f.Damage = append(f.Damage, &store.Damage{File: path, Problem: problem})
}

// checkUnlisted decides whether Badger may delete the unlisted tables. A crash
// leaves some, but only while the tables or the log that they were made from remain.
func (f *Folder) checkUnlisted() error {
	listedAreSound := len(f.Damage) == 0
	for _, id := range f.unlisted {
		newest, err := checkOpens(table.NewFilename(id, f.dir))
		if damage, err := asDamage(err); err != nil {
			return err
		} else if damage != nil {
			continue
		}
		inLog := slices.ContainsFunc(f.logs, func(l *writeLog) bool { return l.first <= newest && newest <= l.last })
		if !listedAreSound || (newest > f.Version && !inLog) {
			f.manifestIsBehind = true
			return f.note(store.Damaged(ManifestPath(f.dir), "is cut short or damaged: it does not list the table %s", table.IDToFilename(id)))
		}
	}
	return nil
}

// Tidy removes what Badger could stumble over, in a folder that has no damage.
func (f *Folder) Tidy() error {
	for _, path := range f.disposable {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	if f.manifest.whole < f.manifest.size {
		return os.Truncate(ManifestPath(f.dir), int64(f.manifest.whole))
	}
	return nil
}
