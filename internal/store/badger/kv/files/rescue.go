package files

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

const anyVersion = math.MaxUint64

// Hole is a place where records may have been lost.
type Hole struct {
	span Span
	// newest is the highest version that can have been lost.
	newest uint64
	// index is that of the damaged table, or nil.
	index *Index
}

// Hides reports whether a later version of key than the given one may have been lost.
func (h Hole) Hides(key []byte, version uint64) bool {
	return version < h.newest && h.span.Overlaps(Span{key, key}) && (h.index == nil || h.index.MayHold(key))
}

// Rescue gathers every intact record of a folder, which it does not change.
type Rescue struct {
	folder *Folder
	// damaged holds the tables that were not linked.
	damaged []string
}

// Link reads every table through, and adds what is wrong to f.Damage. It makes
// the empty folder into a database of links to the sound tables, which Badger
// must open without compacting. [Rescue.Rest] has the other records.
func (f *Folder) Link(ctx context.Context, into string) (*Rescue, error) {
	r := &Rescue{folder: f}
	levels := map[uint64]uint32{}
	maps.Copy(levels, f.manifest.levels)
	if f.manifestIsBehind {
		// Tables may overlap in level 0, where versions alone decide between them.
		for _, id := range f.unlisted {
			levels[id] = 0
		}
	}
	for _, id := range slices.Sorted(maps.Keys(levels)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		path := table.NewFilename(id, f.dir)
		err := CheckTable(path)
		if err == nil {
			err = link(path, table.NewFilename(id, into))
		} else {
			delete(levels, id)
			r.damaged, err = append(r.damaged, path), f.note(err)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, writeManifest(filepath.Join(into, badger.ManifestFilename), levels)
}

// link copies where it must: Badger opens a table for writing though it never
// writes to it, and a failing disk is often mounted read-only.
func link(path, name string) error {
	if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil && file.Close() == nil && os.Symlink(path, name) == nil {
		return nil
	}
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// Rest hands over the records of the logs and what is left of the damaged tables,
// and returns where records are missing.
func (r *Rescue) Rest(keep func([]Record) error) (holes []Hole, err error) {
	for _, newest := range r.folder.gaps {
		holes = append(holes, Hole{newest: newest})
	}
	for _, path := range r.damaged {
		found, err := r.rescueTable(path, keep)
		if err != nil {
			return nil, err
		}
		holes = append(holes, found...)
	}
	for _, log := range r.folder.logs {
		records := log.whole
		if log.damage != nil {
			records = slices.Concat(records, slices.DeleteFunc(slices.Clone(log.strays), Record.commits))
			holes = append(holes, Hole{newest: anyVersion})
		}
		if err := keep(records); err != nil {
			return nil, err
		}
	}
	return holes, nil
}

func (r *Rescue) rescueTable(path string, keep func([]Record) error) (holes []Hole, err error) {
	index, err := OpenIndex(path)
	if damage, err := asDamage(err); err != nil {
		return nil, err
	} else if damage != nil {
		return r.rescueWithoutIndex(path, keep)
	}
	defer index.Close()
	for i := range index.blocks() {
		body, err := index.read(i, new([]byte))
		if err == nil {
			err = keep(blockRecords(body))
		} else {
			holes = append(holes, Hole{span: index.span(i), newest: index.Newest(), index: index})
			_, err = asDamage(err)
		}
		if err != nil {
			return nil, err
		}
	}
	return holes, nil
}

// rescueWithoutIndex reads blocks from the start of a table for as long as they are intact.
func (r *Rescue) rescueWithoutIndex(path string, keep func([]Record) error) ([]Hole, error) {
	data, err := os.ReadFile(path)
	damage, err := asDamage(explain(path, err))
	if err != nil {
		return nil, err
	}
	if damage != nil && r.folder.manifestIsBehind && len(r.folder.unlisted) > 0 {
		// A compaction that the manifest has lost replaced this table with unlisted ones.
		return nil, nil
	}
	hole := Hole{newest: anyVersion}
	for {
		body, rest, ok := firstBlock(data)
		if !ok {
			return []Hole{hole}, nil
		}
		records := blockRecords(body)
		if err := keep(records); err != nil {
			return nil, err
		}
		data, hole.span.From = rest, records[len(records)-1].Key
	}
}
