package verify

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"troupe/internal/store"
	"troupe/messages"
)

// Salvage is the part of a damaged store that is whole.
type Salvage struct {
	v      *verification
	totals store.Totals
	// cited holds the objects that the sessions which are kept cite.
	cited map[string]bool
	// Report is complete once Export has ended.
	Report messages.Salvaged
}

// PlanSalvage decides what to keep. A session is kept if its log can be replayed up
// to its head, and its parent is kept. What is derived from the log is mended.
func PlanSalvage(ctx context.Context, db store.Remains) (*Salvage, error) {
	v, err := run(ctx, db)
	if err != nil {
		return nil, err
	}
	s := &Salvage{v: v, cited: map[string]bool{}}
	s.Report.Files = v.files
	for _, key := range v.headless {
		s.Report.Lost = append(s.Report.Lost, finding(key, headIsLost))
	}
	for _, c := range v.sessions {
		c.Descendants = 0
	}
	for _, c := range v.sessions {
		s.decide(c)
	}
	for id := range v.images {
		if s.derived(id) {
			s.totals.Objects++
		}
	}
	s.totals.Objects += uint64(len(s.cited))
	s.Report.Sessions = s.totals.Sessions
	return s, nil
}

func (s *Salvage) decide(c *claims) {
	if c.deleted {
		return
	}
	if why := s.whyLost(c); why != "" {
		s.Report.Lost = append(s.Report.Lost, finding(c.Key, why))
		return
	}
	c.kept = true
	s.totals.Sessions++
	s.totals.Events += c.Seq
	if root := s.v.byKey[c.Key.Sibling(c.RootID)]; root != nil && root != c {
		root.Descendants++
	}
	if c.mayBeStale {
		s.Report.Unsure = append(s.Report.Unsure, finding(c.Key, mayBeStale))
	}
	for id := range c.cited {
		s.cited[id] = true
	}
}

// whyLost returns "" for a session that is whole, with all its ancestors.
func (s *Salvage) whyLost(c *claims) string {
	if c.broken != "" || c.ParentID == "" {
		return c.broken
	}
	parent := s.v.byKey[c.Key.Sibling(c.ParentID)]
	if parent == nil || parent.deleted || s.whyLost(parent) != "" {
		return "its parent " + c.ParentID + " is lost"
	}
	return ""
}

// derived reports whether an object was made from one that is kept, and is not itself cited.
func (s *Salvage) derived(object string) bool {
	return !s.cited[object] && s.cited[store.SourceOf(object)]
}

// Export yields what is kept, on the terms of [store.Backups.Export].
func (s *Salvage) Export(ctx context.Context) iter.Seq2[store.Item, error] {
	return store.Exporting(func(emit func(store.Item) error) error {
		if err := emit(s.totals); err != nil {
			return err
		}
		if err := s.exportCited(ctx, emit); err != nil {
			return err
		}
		for item, err := range s.v.db.Export(ctx) {
			if err != nil {
				return err
			}
			if item = s.filter(item); item == nil {
				continue
			}
			if err := emit(item); err != nil {
				return err
			}
		}
		return s.exportMended(emit)
	})
}

// exportCited goes by the logs, since the store's own counts of citations may be lost.
func (s *Salvage) exportCited(ctx context.Context, emit func(store.Item) error) error {
	for _, id := range slices.Sorted(maps.Keys(s.cited)) {
		data, err := s.v.db.Object(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if Image(id, data) != nil {
			s.Report.LostImages = append(s.Report.LostImages, id)
			data = nil
		}
		if err := emit(store.Object{ID: id, Data: data}); err != nil {
			return err
		}
	}
	return nil
}

// filter returns an item as it is kept, or nil.
func (s *Salvage) filter(item store.Item) store.Item {
	keep := true
	switch item := item.(type) {
	case store.Totals:
		keep = false
	case store.Object:
		keep = s.derived(item.ID)
	case store.Session:
		if c := s.v.byKey[item.Key]; c.kept {
			return c.Session
		}
		keep = false
	case store.Events:
		keep = s.v.byKey[item.Key].kept
	case store.Snapshot:
		c := s.v.byKey[item.Key]
		keep = c.kept && !c.badSnapshot
	case store.Cited:
		c := s.v.byKey[item.Key]
		keep = c.kept && !c.badCitations
	case store.Answered:
		// The receipts of creations belong to no session.
		c := s.v.byKey[item.Key.Session]
		keep = c == nil || c.kept
	}
	if !keep {
		return nil
	}
	return item
}

func (s *Salvage) exportMended(emit func(store.Item) error) error {
	for _, c := range s.v.sessions {
		if !c.kept {
			continue
		}
		for _, citation := range c.mended {
			if err := emit(store.Cited{Key: c.Key, Citation: citation}); err != nil {
				return err
			}
		}
	}
	return nil
}
