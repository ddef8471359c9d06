// Package memo keeps what can be worked out again, in bounded memory.
package memo

import "sync"

const (
	// maxBytes bounds a cache, since every session may bring keys of its own.
	maxBytes   = 8 << 20
	entryBytes = 512
)

// Cache starts afresh when it is full. Its zero value is ready for use.
type Cache[K comparable, V any] struct {
	sync.RWMutex
	// Entries may be read under the lock. Unlike [Cache.Get], that allocates no key that is made from bytes.
	Entries map[K]V
	bytes   int
}

// Get returns what was put under a key, if it is still there.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	c.RLock()
	defer c.RUnlock()
	value, found = c.Entries[key]
	return value, found
}

// Put keeps a value that takes about so many bytes.
func (c *Cache[K, V]) Put(key K, value V, bytes int) {
	c.Lock()
	defer c.Unlock()
	if c.Entries == nil || c.bytes > maxBytes {
		c.Entries, c.bytes = map[K]V{}, 0
	}
	c.Entries[key] = value
	c.bytes += bytes + entryBytes
}

// Clear forgets everything.
func (c *Cache[K, V]) Clear() {
	c.Lock()
	defer c.Unlock()
	c.Entries, c.bytes = nil, 0
}
