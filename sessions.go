package troupe

import (
	"cmp"
	"context"
	"errors"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// How many sessions a page has.
const (
	DefaultListLimit = 50
	MaxListLimit     = 1000
)

// Create makes a session.
func (t *Tenant) Create(ctx context.Context, request messages.CreateRequest) (messages.Session, error) {
	return exchange[messages.Session](ctx, call{"", "create", request.RPCID, &request}, func(rpc *messages.RPC) messages.Reply {
		return t.host.node.Catalog.Create(ctx, t.name, t.user, request, rpc)
	})
}

// Fork makes a session from another's finished turns. It shares their images,
// and has an empty inbox and a paused goal.
func (t *Tenant) Fork(ctx context.Context, id string, request messages.ForkRequest) (messages.Session, error) {
	// A repeat is answered even if the source has been deleted since.
	source, err := t.resolve(ctx, id, keyOnly)
	if err != nil {
		return messages.Session{}, err
	}
	return exchange[messages.Session](ctx, call{id, "fork", request.RPCID, &request}, func(rpc *messages.RPC) messages.Reply {
		return t.host.node.Catalog.Fork(ctx, source.Key, request.Seq, rpc)
	})
}

// Get returns a session, with the questions and usage of its descendants and, if it has
// an agent, the settings in force.
func (t *Tenant) Get(ctx context.Context, id string) (messages.Session, error) {
	view, err := t.get(ctx, id)
	if err != nil || view.Agent == nil {
		return view, err
	}
	loaded, _, err := history.Load(ctx, t.host.store, messages.Key{Tenant: t.name, ID: view.ID})
	if err != nil {
		return messages.Session{}, t.refuse(id, err)
	}
	view.Settings = loaded.State.SettingsInForce(t.host.registry.Offer(t.name), &t.host.limits)
	return view, nil
}

// get is Get without the settings, for which the log must be read.
func (t *Tenant) get(ctx context.Context, id string) (messages.Session, error) {
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return messages.Session{}, err
	}
	if err := expectViews(ctx, head); err != nil {
		return messages.Session{}, err
	}
	view, err := t.view(ctx, head)
	if err == nil {
		err = t.addDescendants(ctx, &view)
	}
	return view, t.refuse(id, err)
}

// List returns top-level sessions, latest first. Their questions and usage are their own.
// A page ends early rather than pass 16 MiB, but has at least one session.
func (t *Tenant) List(ctx context.Context, request messages.ListRequest) (page messages.SessionPage, err error) {
	if err := checkList(request); err != nil {
		return page, err
	}
	var heads []store.Head
	query := store.Query{Tenant: t.name, Cursor: request.Cursor, Limit: cmp.Or(request.Limit, DefaultListLimit), ByUpdate: request.Order == messages.OrderUpdated}
	heads, page.NextCursor, err = t.search(ctx, query, request)
	if errors.Is(err, store.ErrCursor) {
		return page, messages.Invalid("cursor must be the nextCursor of an earlier page")
	}
	if err == nil {
		page.Sessions, heads, err = t.views(ctx, heads)
	}
	if err == nil && len(heads) > 0 {
		page.NextCursor = query.CursorAt(heads[0])
	}
	return page, t.refuse("", err)
}

// Update changes a session's settings, from its next step on.
func (t *Tenant) Update(ctx context.Context, id string, request messages.UpdateRequest) (messages.Session, error) {
	if err := t.expectInbox(ctx, id); err != nil {
		return messages.Session{}, err
	}
	view, err := ask[messages.Session](ctx, t, call{id: id}, (*messages.Update)(&request))
	if err == nil {
		view.LastRun, err = history.WholeRun(ctx, t.host.store, messages.Key{Tenant: t.name, ID: id}, view.LastRun)
	}
	if err == nil {
		err = t.addDescendants(ctx, &view)
	}
	return view, t.refuse(id, err)
}

// Delete removes a session and its descendants, whatever they are doing.
func (t *Tenant) Delete(ctx context.Context, id string) error {
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return err
	}
	if head.ParentID == "" {
		return t.refuse(id, t.host.tree.Delete(ctx, head.Key))
	}
	posted, err := ask[messages.Posted](ctx, t, call{id: head.ParentID}, &messages.DeleteChild{ChildID: id})
	if err != nil {
		return err
	}
	return t.settled(ctx, head.ParentID, posted.Seq)
}

// addDescendants reads the heads below a session, and wakes none of them.
func (t *Tenant) addDescendants(ctx context.Context, view *messages.Session) error {
	if view.Children == 0 {
		return nil
	}
	top, err := t.resolve(ctx, view.ID, withHead)
	if err != nil {
		return err
	}
	usage := view.Usage
	for member, err := range history.Tree(ctx, t.host.store, top) {
		if err != nil {
			return err
		}
		if member.Head.Key == top.Key {
			continue
		}
		switch summary, err := history.WithQuestions(ctx, t.host.store, member.Head.Key, member.Summary); {
		case err == nil:
			usage, view.Questions = usage.Plus(summary.Usage), append(view.Questions, summary.Questions...)
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
	}
	view.TreeUsage = &usage
	return nil
}
