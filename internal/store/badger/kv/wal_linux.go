package kv

import (
	"os"

	"github.com/dgraph-io/badger/v4"
	"golang.org/x/sys/unix"
)

// walFile needs one call on Linux, where a file and its mapping share their pages.
type walFile struct {
	db   *badger.DB
	file *os.File
}

func (w *walFile) open(path string) (err error) {
	w.file, err = os.OpenFile(path, os.O_RDWR, 0)
	return err
}

func (w *walFile) sync() error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(w.file.Fd())))
}

func (w *walFile) close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
