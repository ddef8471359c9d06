package kv

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv/files"
)

const (
	// listLife is how long the guard trusts its list of tables. A table that is
	// not on the list was written within that time.
	listLife = time.Second
	// These bound the tables that the guard keeps open, with their indexes in memory.
	// One that it lets go of may still be in use, so the garbage collector closes it.
	indexBytes, openTables = 16 << 20, 256
)

// guard tells whether the answer to a read can be trusted. Badger serves no block
// whose checksum fails, but it reports no error either: it answers with an older
// version, or with none. So after each read the guard checks the blocks that could
// have held a better answer. Its methods run inside [DB.use].
type guard struct {
	db *DB

	mu       sync.Mutex
	tables   []tableInfo
	listedAt time.Time
	indexes  map[string]*files.Index
	held     int
}

type tableInfo struct {
	path   string
	span   files.Span
	newest uint64
	level  int
	size   int64
}

// question is what a read asked: the keys of a span, in versions after one.
type question struct {
	span  files.Span
	after uint64
	// single says that the span is one key, and found that the read has a version of it.
	single, found bool
}

// under returns the span of the keys that start with prefix.
func under(prefix []byte) files.Span {
	last := len(prefix) - 1
	for last >= 0 && prefix[last] == 0xff {
		last--
	}
	if last < 0 {
		return files.Span{From: prefix}
	}
	through := bytes.Clone(prefix[:last+1])
	through[last]++
	return files.Span{From: prefix, Through: through}
}

// read runs a query, which may narrow the question by what it finds, and then
// checks the question. The question is nil where the caller can tell what is missing.
func (db *DB) read(version uint64, asked *question, query func(*badger.Txn) error) error {
	return db.use(func() error {
		err := survive(func() error { return query(db.badger.NewTransactionAt(version, false)) })
		if asked == nil {
			return err
		}
		if damage := db.guard.check(*asked); damage != nil {
			return damage
		}
		return err
	})
}

// survive turns into an error the panic with which Badger meets a block whose
// lengths are wrong, or one that the disk can't read into its mapping.
func survive(query func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: a table can't be read (%.200v); `troupe verify` names it", store.ErrDamaged, cause)
		}
	}()
	return query()
}

func (g *guard) check(asked question) error {
	tables := g.list()
	for i := range tables {
		t := &tables[i]
		// The last level holds a key's oldest versions, in one table, and a table that meets damage
		// answers nothing. So a version that was found is either its best, or newer than all that it has.
		if asked.found && t.level == lastLevel || t.newest <= asked.after || !t.span.Overlaps(asked.span) {
			continue
		}
		index, err := g.index(t.path)
		if err == nil && (!asked.single || index.MayHold(asked.span.From)) {
			err = index.Check(asked.span)
		}
		if err := g.confirm(t.path, err); err != nil {
			return err
		}
	}
	return nil
}

// confirm drops the error of a table that compaction has removed, and reports any other damage.
func (g *guard) confirm(path string, err error) error {
	damage, ok := errors.AsType[*store.Damage](err)
	if !ok {
		return err
	}
	if !slices.ContainsFunc(g.relist(), func(t tableInfo) bool { return t.path == path }) {
		return nil
	}
	g.db.report(damage)
	return damage
}

func (g *guard) list() []tableInfo {
	g.mu.Lock()
	tables, current := g.tables, time.Since(g.listedAt) < listLife
	g.mu.Unlock()
	if current {
		return tables
	}
	return g.relist()
}

func (g *guard) relist() []tableInfo {
	g.mu.Lock()
	defer g.mu.Unlock()
	kept := map[string]*files.Index{}
	g.tables, g.listedAt, g.held = nil, time.Now(), 0
	for _, t := range g.db.badger.Tables() {
		path := table.NewFilename(t.ID, g.db.dir)
		span := files.Span{From: y.ParseKey(t.Left), Through: y.ParseKey(t.Right)}
		g.tables = append(g.tables, tableInfo{path, span, t.MaxVersion, t.Level, int64(t.OnDiskSize)})
		if index := g.indexes[path]; index != nil {
			kept[path], g.held = index, g.held+index.Size()
		}
	}
	g.indexes = kept
	return g.tables
}

// forget is for the end of one Badger, since the next may use the names of removed
// tables again. The caller has the database to itself.
func (g *guard) forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, index := range g.indexes {
		index.Close()
	}
	g.listedAt, g.indexes = time.Time{}, nil
}

func (g *guard) index(path string) (*files.Index, error) {
	g.mu.Lock()
	index := g.indexes[path]
	g.mu.Unlock()
	if index != nil {
		return index, nil
	}
	index, err := files.OpenIndex(path)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for other, evicted := range g.indexes {
		if g.held < indexBytes && len(g.indexes) < openTables {
			break
		}
		delete(g.indexes, other)
		g.held -= evicted.Size()
	}
	g.indexes[path], g.held = index, g.held+index.Size()
	return index, nil
}
