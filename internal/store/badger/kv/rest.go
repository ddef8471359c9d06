package kv

import (
	"slices"
	_ "unsafe" // For go:linkname.

	"github.com/dgraph-io/badger/v4"
)

// Badger's compactors look for work 40 times a second, which is all that an idle
// host would spend CPU on. It can stop and start them but does not export that.
// A version that renames these fails to link.

//go:linkname stopCompactions github.com/dgraph-io/badger/v4.(*DB).stopCompactions
func stopCompactions(*badger.DB)

//go:linkname startCompactions github.com/dgraph-io/badger/v4.(*DB).startCompactions
func startCompactions(*badger.DB)

// Rest stops the compactors until the next write, if they have nothing to do and
// nothing has been written since the last call.
func (db *DB) Rest() {
	unchanged := db.written == db.restedAt
	db.restedAt = db.written
	due := func(level badger.LevelInfo) bool { return level.Score >= 1 }
	if unchanged && !db.Resting() && !slices.ContainsFunc(db.badger.Levels(), due) {
		stopCompactions(db.badger)
		db.resting.Store(true)
	}
}

// Resting reports whether the compactors are stopped. Any goroutine may ask.
func (db *DB) Resting() bool { return db.resting.Load() }

func (db *DB) wake() {
	if db.resting.Swap(false) {
		startCompactions(db.badger)
	}
}
