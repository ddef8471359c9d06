//go:build !linux

package kv

import (
	"errors"
	"os"

	"github.com/dgraph-io/badger/v4"
)

// walFile flushes the mapping and then the drive's cache, which on macOS and
// Windows only a sync of the file does. It holds no file open, since on Windows
// Badger could not remove it.
type walFile struct {
	db   *badger.DB
	path string
}

func (w *walFile) open(path string) error {
	w.path = path
	return nil
}

func (w *walFile) sync() error {
	if err := w.db.Sync(); err != nil {
		return err
	}
	file, err := os.OpenFile(w.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (*walFile) close() error { return nil }
