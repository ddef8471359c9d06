package toolschema

import "sync"

const (
	// maxCachedBytes bounds the schemas of a cache, since every session may declare its own.
	maxCachedBytes = 8 << 20
	entryBytes     = 512
)

// cache keeps the results of a pure function. It starts afresh when it is full.
type cache[K comparable, V any] struct {
	sync.RWMutex
	entries map[K]V
	bytes   int
}

func (c *cache[K, V]) put(key K, value V, bytes int) {
	c.Lock()
	defer c.Unlock()
	if c.entries == nil || c.bytes > maxCachedBytes {
		c.entries, c.bytes = map[K]V{}, 0
	}
	c.entries[key] = value
	c.bytes += bytes + entryBytes
}
