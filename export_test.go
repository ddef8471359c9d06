package troupe

import (
	"troupe/internal/store"
	"troupe/supervision"
)

// TreeOf lets a test reach the runtime below the API.
func TreeOf(h *Host) *supervision.Tree { return h.tree }

// StorageOn returns the storage that db is.
func StorageOn(db store.Store) *Storage { return &Storage{db} }

// StoreOf is the reverse of StorageOn.
func StoreOf(s *Storage) store.Store { return s.db }
