package kv

import (
	"os"

	"github.com/dgraph-io/badger/v4"
	"golang.org/x/sys/unix"
)

// primeAfter is more syncs than a file sees when they are large, or when the
// process is short-lived. Priming pays off in neither case.
const primeAfter = 256

// walFile needs one call on Linux, where a file and its mapping share their pages.
type walFile struct {
	db    *badger.DB
	file  *os.File
	syncs int
}

func (w *walFile) open(path string) (err error) {
	w.file, err = os.OpenFile(path, os.O_RDWR, 0)
	w.syncs = 0
	return err
}

func (w *walFile) sync() error {
	if w.syncs++; w.syncs == primeAfter {
		w.prime()
	}
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(w.file.Fd())))
}

// prime writes the sparse file over with its own bytes, a page at a time. From
// then on a sync allocates no block and writes single pages, which halves its
// cost. It only saves time, so it stops at any error.
func (w *walFile) prime() {
	fd := int(w.file.Fd())
	// Reading ahead fills the cache with large pages, which are written out whole.
	if unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED) != nil || unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM) != nil {
		return
	}
	page := make([]byte, os.Getpagesize())
	for offset := int64(0); offset < memtableBytes; offset += int64(len(page)) {
		if _, err := w.file.ReadAt(page, offset); err != nil {
			return
		}
		if _, err := w.file.WriteAt(page, offset); err != nil {
			return
		}
	}
}

func (w *walFile) close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
