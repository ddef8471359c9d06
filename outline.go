package troupe

import (
	"context"
	"errors"
	"iter"
	"slices"

	"troupe/actors/session"
	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// Outline is [Tenant.Get] without the inbox, the settings, and the text and output of the last
// run. It wakes no session, and its cost does not grow with the conversation.
func (t *Tenant) Outline(ctx context.Context, id string) (messages.Session, error) {
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return messages.Session{}, err
	}
	view, err := t.outline(ctx, head)
	if err == nil {
		err = t.addDescendants(ctx, &view)
	}
	return view, t.refuse(id, err)
}

func (t *Tenant) outline(ctx context.Context, head store.Head) (messages.Session, error) {
	view, err := history.Summary(head)
	// A head of format 1 or 2 says nothing of its run or of where its settings are.
	if err == nil && (view.SettingsSeqs == nil || history.LacksQuestions(&view)) {
		view, err = t.loadSummary(ctx, head)
	}
	view.Error = t.host.tree.SetAsideReason(head.Key)
	return view, err
}

func (t *Tenant) loadSummary(ctx context.Context, head store.Head) (messages.Session, error) {
	if err := history.ExpectState(ctx, head); err != nil {
		return messages.Session{}, err
	}
	loaded, _, err := history.Load(ctx, t.host.store, head.Key)
	if err != nil {
		return messages.Session{}, err
	}
	return loaded.State.Summary(), nil
}

// Definition returns all that defines an outlined session as one agent: its own system prompt,
// tools and model are added to its agent's. If the session has no agent, the result has no name.
// Its slices are shared, and must not be changed.
func (t *Tenant) Definition(ctx context.Context, outline *messages.Session) (messages.Agent, error) {
	target, err := t.resolve(ctx, outline.ID, keyOnly)
	if err != nil {
		return messages.Agent{}, err
	}
	if len(outline.SettingsSeqs) == 0 {
		return messages.Agent{}, messages.Invalid("the session has no settingsSeqs; get it with Outline")
	}
	key := definitionKey{target.Key, slices.Max(outline.SettingsSeqs)}
	agent, found := t.host.definitions.Get(key)
	if !found {
		agent, err = t.readDefinition(ctx, key, outline.SettingsSeqs)
	}
	agent.Model = outline.Model
	return agent, t.refuse(outline.ID, err)
}

// definitionKey names a session's definition by the last event that changed it.
type definitionKey struct {
	session messages.Key
	seq     uint64
}

func (t *Tenant) readDefinition(ctx context.Context, key definitionKey, seqs []uint64) (messages.Agent, error) {
	var state session.State
	size := 0
	for _, seq := range seqs {
		err := history.Walk(ctx, t.host.store, key.session, seq-1, seq, func(record messages.Record) error {
			size += len(record.JSON)
			event, err := record.Event()
			if err == nil {
				state.ApplySettings(event)
			}
			return err
		})
		if err != nil {
			return messages.Agent{}, err
		}
	}
	agent := state.Definition()
	t.host.definitions.Put(key, agent, size)
	return agent, nil
}

// Outlines yields the outlines of top-level sessions, latest first, beginning after the session
// with the id after unless that is empty. Their questions and usage are their own. With
// oldestFirst it must first pass over all the later sessions, since the index runs the other way.
func (t *Tenant) Outlines(ctx context.Context, after string, oldestFirst bool) iter.Seq2[messages.Session, error] {
	return func(yield func(messages.Session, error) bool) {
		err := t.walkHeads(ctx, after, oldestFirst, func(head store.Head) bool {
			view, err := t.outline(ctx, head)
			return errors.Is(err, store.ErrNotFound) || yield(view, t.refuse(head.Key.ID, err)) && err == nil
		})
		if err != nil {
			yield(messages.Session{}, t.refuse(after, err))
		}
	}
}

func (t *Tenant) walkHeads(ctx context.Context, after string, oldestFirst bool, visit func(store.Head) bool) error {
	const pageSize = 128
	query := store.Query{Tenant: t.name, Limit: pageSize}
	var last *store.Head
	if after != "" {
		head, err := t.resolve(ctx, after, withHead)
		if err != nil {
			return err
		}
		last = &head
	}
	if oldestFirst {
		return t.walkHeadsUp(ctx, query, last, visit)
	}
	if last != nil {
		query.Cursor = query.CursorAt(*last)
	}
	for {
		heads, next, err := t.host.store.List(ctx, query)
		for _, head := range heads {
			if head.Key.ID != after && !visit(head) {
				return nil
			}
		}
		if err != nil || next == "" {
			return err
		}
		query.Cursor = next
	}
}

// walkHeadsUp notes where each page begins on its way down to last, and then reads the pages again in the other order.
func (t *Tenant) walkHeadsUp(ctx context.Context, query store.Query, last *store.Head, visit func(store.Head) bool) error {
	passed := func(head store.Head) bool { return last != nil && query.RankOf(head).Compare(query.RankOf(*last)) <= 0 }
	var cursors []string
	for more := true; more; {
		heads, next, err := t.host.store.List(ctx, query)
		if err != nil {
			return err
		}
		if len(heads) > 0 {
			cursors = append(cursors, query.CursorAt(heads[0]))
		}
		query.Cursor, more = next, next != "" && !slices.ContainsFunc(heads, passed)
	}
	for _, cursor := range slices.Backward(cursors) {
		query.Cursor = cursor
		heads, _, err := t.host.store.List(ctx, query)
		if err != nil {
			return err
		}
		for _, head := range slices.Backward(heads) {
			if passed(head) {
				continue
			}
			if !visit(head) {
				return nil
			}
			last = &head
		}
	}
	return nil
}

// Descendants returns the outlines of all the sessions below one, each parent before its children.
func (t *Tenant) Descendants(ctx context.Context, id string) (below []messages.Session, _ error) {
	top, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return nil, err
	}
	for member, err := range history.Tree(ctx, t.host.store, top) {
		if err != nil {
			return nil, t.refuse(id, err)
		}
		if member.Head.Key == top.Key {
			continue
		}
		switch view, err := t.outline(ctx, member.Head); {
		case err == nil:
			below = append(below, view)
		case !errors.Is(err, store.ErrNotFound):
			return nil, t.refuse(id, err)
		}
	}
	return below, nil
}
