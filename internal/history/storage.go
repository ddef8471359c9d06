package history

import (
	"sync"

	"github.com/dustin/go-humanize"

	"troupe/internal/fair"
	"troupe/messages"
)

// promised counts the bytes of writes that were allowed and are not yet in the store's count.
type promised struct {
	mu    sync.Mutex
	bytes fair.Counts
}

// CheckStorage refuses a tenant that holds all that it may.
func (c *Catalog) CheckStorage(tenant string) *messages.Error {
	return c.checkStorage(tenant, 0, 0)
}

// ReserveStorage refuses a write that would take a tenant past its limit, together with
// its others that are under way. Otherwise release must be called after the write.
func (c *Catalog) ReserveStorage(tenant string, bytes int64) (release func(), _ *messages.Error) {
	p := &c.promised
	p.mu.Lock()
	defer p.mu.Unlock()
	if refused := c.checkStorage(tenant, p.bytes[tenant], bytes); refused != nil {
		return nil, refused
	}
	if p.bytes == nil {
		p.bytes = fair.Counts{}
	}
	p.bytes.Add(tenant, bytes)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bytes.Add(tenant, -bytes)
	}, nil
}

func (c *Catalog) checkStorage(tenant string, underWay, bytes int64) *messages.Error {
	limit, held := c.Registry.Offer(tenant).MaxStorage(c.Store.Free()), c.Store.Stored(tenant)+underWay
	if held+bytes < limit {
		return nil
	}
	return messages.Errorf(messages.TenantStorageFull, "this tenant holds %s of the %s that it may store, and has no room for this; delete sessions to make some",
		humanize.IBytes(uint64(held)), humanize.IBytes(uint64(limit)))
}
