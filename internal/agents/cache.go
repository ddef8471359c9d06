package agents

import (
	"maps"
	"sync"
	"time"

	"troupe/messages"
)

// MaxAge is how long a node goes by a definition before it reads the store again.
const MaxAge = 2 * time.Second

const (
	maxCachedBytes = 32 << 20
	entryOverhead  = 512
)

type entry struct {
	agent  *messages.Agent
	bytes  int
	readAt time.Time
}

// cache holds the definitions that were read lately. It starts afresh when it is full.
// That an agent is missing is never kept, so a new one can be used on any node at once.
type cache struct {
	mu      sync.RWMutex
	entries map[place]entry
	bytes   int
	// changes counts this node's writes. What was read before one of them is not kept.
	changes uint64
}

func (c *cache) get(at place, read func() (entry, error)) (entry, error) {
	c.mu.RLock()
	found, changes := c.entries[at], c.changes
	c.mu.RUnlock()
	if time.Since(found.readAt) < MaxAge {
		return found, nil
	}
	found, err := read()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || changes != c.changes {
		return found, err
	}
	if c.entries == nil || c.bytes > maxCachedBytes {
		c.entries, c.bytes = map[place]entry{}, 0
	}
	c.entries[at] = found
	c.bytes += found.bytes + entryOverhead
	return found, nil
}

// forget drops every version of an agent.
func (c *cache) forget(tenant, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes++
	maps.DeleteFunc(c.entries, func(at place, _ entry) bool { return at.tenant == tenant && at.name == name })
}
