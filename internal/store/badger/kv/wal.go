package kv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"troupe/internal/store/badger/disk"
	"troupe/internal/store/badger/kv/files"
)

const walExt = files.LogExt

// wal syncs Badger's write-ahead log. Badger starts a new file for each
// memtable, numbered in order, and never syncs the folder that names it.
type wal struct {
	dir  string
	next string
	file walFile
	// Tests watch and fail these two.
	syncFile func() error
	syncDir  func(dir string) error
}

func newWAL(dir string, db *badger.DB) *wal {
	w := &wal{dir: dir, file: walFile{db: db}, syncDir: disk.SyncDir}
	w.syncFile = w.file.sync
	return w
}

// find turns to the newest file, and syncs its name.
func (w *wal) find() error {
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		return err
	}
	newest := 0
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), walExt); ok {
			number, _ := strconv.Atoi(name)
			newest = max(newest, number)
		}
	}
	w.next = w.path(newest + 1)
	return errors.Join(w.close(), w.file.open(w.path(newest)), w.syncDir(w.dir))
}

func (w *wal) path(number int) string {
	return filepath.Join(w.dir, fmt.Sprintf("%05d%s", number, walExt))
}

// sync makes the latest transaction durable. It must follow each one, since
// Badger may turn to a new file before any.
func (w *wal) sync() error {
	_, err := os.Lstat(w.next)
	if err == nil {
		err = w.find()
	} else if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	return w.syncFile()
}

func (w *wal) close() error { return w.file.close() }
