package badger

import (
	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
)

// slots hands out places in the active table, by tenant. Keyed by session, that
// table would hold a tombstone for every session that ever ran, for start-up to
// wade through. Slots are reused, so it has only as many keys as sessions were
// ever unfinished at once.
type slots map[string]*tenantSlots

type tenantSlots struct {
	highest uint64
	free    []uint64
}

func loadSlots(from source) (slots, error) {
	loaded := slots{}
	for entry, err := range from.Scan(table(activeTable), nil) {
		if err != nil {
			return nil, err
		}
		key := fields(entry.Key)
		tenant, slot := loaded.of(key.Text()), key.Fixed()
		for tenant.highest++; tenant.highest < slot; tenant.highest++ {
			tenant.free = append(tenant.free, tenant.highest)
		}
	}
	return loaded, nil
}

func (s slots) of(tenant string) *tenantSlots {
	if s[tenant] == nil {
		s[tenant] = &tenantSlots{}
	}
	return s[tenant]
}

// update gives h a slot or takes it away, as its activity asks. That can't be
// taken back, so it comes after everything in a write that can fail.
func (s slots) update(tx *kv.Tx, h *head) {
	active := h.Activity == store.Unfinished
	if active == (h.slot != 0) {
		return
	}
	tenant := s.of(h.Key.Tenant)
	if active {
		h.slot = tenant.take()
		tx.Set(slotKey(h.Key.Tenant, h.slot), []byte(h.Key.ID))
		return
	}
	tx.Delete(slotKey(h.Key.Tenant, h.slot))
	tenant.free, h.slot = append(tenant.free, h.slot), 0
}

func (t *tenantSlots) take() (slot uint64) {
	if last := len(t.free) - 1; last >= 0 {
		slot, t.free = t.free[last], t.free[:last]
		return slot
	}
	t.highest++
	return t.highest
}
