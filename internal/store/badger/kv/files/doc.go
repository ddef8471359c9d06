// Package files reads Badger's files without Badger, and says what is wrong with them.
//
// Badger can't be asked. It takes a block with a bad checksum for the end of its
// table, cuts its write-ahead log and its manifest at the first bad record,
// deletes the tables that the manifest does not list, and panics on a table that
// is cut short.
//
// A folder has a manifest, which lists the tables; the tables, which never change;
// write-ahead logs, with the transactions that are in no table yet; and a [Mark],
// which is ours. Transactions are numbered in order, and each number is the
// version of the entries that the transaction wrote.
package files

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/dgraph-io/badger/v4/y"

	"troupe/internal/store"
)

// Record is one version of one key.
type Record struct {
	Key, Value       []byte
	Version, Expires uint64
	UserMeta         byte
	meta             byte
}

// Badger's flags on a record.
const (
	deletedFlag = 1 << 0
	memberFlag  = 1 << 6
	commitFlag  = 1 << 7
)

// versionBytes is the length of the version with which every stored key ends.
const versionBytes = 8

func newRecord(key []byte, value y.ValueStruct) Record {
	return Record{
		Key: y.ParseKey(key), Version: y.ParseTs(key),
		Value: value.Value, Expires: value.ExpiresAt, UserMeta: value.UserMeta, meta: value.Meta,
	}
}

// Deleted reports whether the record is the deletion of its key.
func (r Record) Deleted() bool { return r.meta&deletedFlag != 0 }

// explain turns the errors that are a file's own fault into damage. Others, such
// as a lack of permission, say nothing about the file.
func explain(path string, err error) error {
	switch {
	case errors.Is(err, os.ErrNotExist):
		return store.Damaged(path, "is missing")
	case errors.Is(err, io.EOF):
		return store.Damaged(path, "is cut short")
	case errors.Is(err, syscall.EIO):
		return store.Damaged(path, "can't be read from the disk")
	}
	return err
}
