package kv

import (
	"bytes"
	"runtime/debug"

	"github.com/dgraph-io/badger/v4/y"

	"troupe/internal/store"
)

// A table can be damaged under a running process, and a compaction can be the
// first to read it. Badger then takes the bad block for the end of the table, and
// deletes the rest. It has no hook there and no way to abort, but it does format
// this error, on the compaction's goroutine and before it changes the manifest.
func init() { y.ErrChecksumMismatch = tripwire{y.ErrChecksumMismatch} }

type tripwire struct{ error }

// Error ends the process if a compaction calls it. The next Open finds the table,
// and serves the rest without compacting.
func (t tripwire) Error() string {
	if bytes.Contains(debug.Stack(), []byte("(*levelsController).compactBuildTables")) {
		// A panic on this goroutine would run its deferred calls, which tell Badger that it has finished.
		go panic(store.ErrDamaged.Error() + ": a compaction met a block that fails its checksum, and was stopped " +
			"before it lost anything; start again, and the log will name the file")
		select {}
	}
	return t.error.Error()
}
