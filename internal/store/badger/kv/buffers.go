package kv

import (
	"reflect"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/ristretto/v2/z"
)

// dropBufferPool keeps Badger from holding on to the buffers in which it has built tables.
// It pools eight, each of which soon grows to the size of a flushed memtable, and that was
// most of a busy host's heap. No option reaches the pool, so this takes the buffers that
// are returned to it, until Badger closes. A Badger without these fields fails every Open.
func dropBufferPool(db *badger.DB) {
	field := reflect.ValueOf(db).Elem().FieldByName("allocPool").Elem().FieldByName("allocCh")
	pool := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Interface().(chan *z.Allocator)
	go func() {
		for buffer := range pool {
			buffer.Release()
			// Meanwhile the tables of one compaction can share their buffers.
			time.Sleep(50 * time.Millisecond)
		}
	}()
}
