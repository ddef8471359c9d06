package actors

import (
	"context"
	"errors"
	"slices"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// citationsPerChunk bounds one write of a fork's citations.
const citationsPerChunk = 1000

// blueprint is a session to be made.
type blueprint struct {
	tenant   string
	settings *messages.SessionCreated
	// through is how much of the log of settings.ForkedFrom it begins with.
	through uint64
	// rpc, unless nil, leaves a receipt with the session scope.
	rpc   *messages.RPC
	scope messages.Key
}

// Create makes a top-level session, which starts out cold. The reply is its [messages.Session].
func (d *Directory) Create(ctx context.Context, tenant string, request messages.CreateRequest, rpc *messages.RPC) messages.Reply {
	scope := messages.Key{Tenant: tenant}
	if reply, known := d.Recall(ctx, scope, rpc); known {
		return reply
	}
	settings, refusal := session.Configure(messages.NewSessionID(), request, d.Registry.Offer(tenant))
	if refusal != nil {
		return messages.Reply{Refusal: refusal}
	}
	return d.createForCaller(ctx, blueprint{tenant: tenant, settings: settings, rpc: rpc, scope: scope})
}

// Fork makes a top-level session with the settings that source has now, and its
// history up to the last turn that ended at or before seq; 0 means the latest.
func (d *Directory) Fork(ctx context.Context, source messages.Key, seq uint64, rpc *messages.RPC) messages.Reply {
	if reply, known := d.Recall(ctx, source, rpc); known {
		return reply
	}
	s, err := d.read(ctx, source)
	if err != nil {
		return messages.Reply{Refusal: d.Refusal(source, err)}
	}
	through, err := d.forkPoint(ctx, source, &s.state, seq)
	if err != nil {
		return messages.Reply{Refusal: d.Refusal(source, err)}
	}
	settings := s.state.Settings
	settings.SessionID, settings.ForkedFrom = messages.NewSessionID(), source.ID
	settings.Ancestors, settings.FollowsParent, settings.ExternalID = nil, false, ""
	return d.createForCaller(ctx, blueprint{tenant: source.Tenant, settings: &settings, through: through, rpc: rpc, scope: source})
}

var turnEnded = messages.TypeOf(&messages.TurnEnded{})

func (d *Directory) forkPoint(ctx context.Context, source messages.Key, state *session.State, seq uint64) (uint64, error) {
	if seq > state.Seq {
		return 0, pastTheEnd(seq, state.Seq)
	}
	if seq == 0 || seq >= state.Last.End {
		return state.Last.End, nil
	}
	var point uint64
	for page, err := range Pages(ctx, d.Store, source, 0, seq) {
		if err != nil {
			return 0, err
		}
		for _, record := range page {
			if record.Type == turnEnded {
				point = record.Seq
			}
		}
	}
	return point, nil
}

func (d *Directory) createForCaller(ctx context.Context, plan blueprint) messages.Reply {
	view, err := d.create(ctx, plan)
	if err == nil {
		return messages.Reply{Value: view}
	}
	if reply, known := d.Recall(ctx, plan.scope, plan.rpc); known {
		return reply
	}
	if errors.Is(err, store.ErrExternalID) {
		err = messages.Errorf(messages.RequestConflict, "there is already a session with the externalId %q", plan.settings.ExternalID)
	}
	return messages.Reply{Refusal: d.Refusal(plan.scope, err)}
}

// create makes a session, or leaves nothing of it.
func (d *Directory) create(ctx context.Context, plan blueprint) (messages.Session, error) {
	key := messages.Key{Tenant: plan.tenant, ID: plan.settings.SessionID}
	view, err := d.build(ctx, key, plan)
	switch {
	case err == nil:
		d.Hub.announce(plan.tenant, messages.ChangeStatus, view)
	case plan.through == 0, errors.Is(err, store.ErrExists), errors.Is(err, store.ErrFenced):
		// Nothing is staged, or it is another writer's.
	default:
		if err := d.Store.Stage(context.WithoutCancel(ctx), key, 0, nil, nil); err != nil {
			d.Log.Warn().Err(err).Str("session", key.ID).Msg("an unfinished fork stays on disk until the next start")
		}
	}
	return view, err
}

// build copies a fork's history in chunks, and publishes the session last.
func (d *Directory) build(ctx context.Context, key messages.Key, plan blueprint) (messages.Session, error) {
	var (
		s stored
		b batch
	)
	if err := d.copyHistory(ctx, key, plan, &s, &b.cited); err != nil {
		return messages.Session{}, err
	}
	b.commit = store.Commit{Key: key, After: s.state.Seq}
	for _, event := range s.state.Begin(now(), plan.settings) {
		record, err := event.Record()
		if err != nil {
			return messages.Session{}, err
		}
		b.add(event, record)
	}
	// Only the whole sum, with the inbox emptied, says which images the fork needs.
	// Those of a message that was removed may have been collected.
	for chunk := range slices.Chunk(b.cited.list(), citationsPerChunk) {
		if err := d.Store.Stage(ctx, key, b.commit.After, nil, chunk); err != nil {
			return messages.Session{}, err
		}
	}
	view, err := describe(&b.commit, &s.state, &s.snapshots)
	if err == nil && plan.rpc != nil {
		var receipt store.Receipt
		receipt, err = newReceipt(plan.scope, plan.rpc, view)
		b.remember(receipt)
	}
	if err != nil {
		return messages.Session{}, err
	}
	return view, d.Store.Create(ctx, store.Creation{
		Commit: b.commit, ParentID: view.ParentID, RootID: view.RootID, MaxChildren: d.Limits.MaxChildren,
		ExternalID: view.ExternalID, CreatedAt: view.CreatedAt,
	})
}

func (d *Directory) copyHistory(ctx context.Context, key messages.Key, plan blueprint, into *stored, cited *citations) error {
	for page, err := range Pages(ctx, d.Store, key.Sibling(plan.settings.ForkedFrom), 0, plan.through) {
		if err == nil {
			err = d.Store.Stage(ctx, key, into.state.Seq, page, nil)
		}
		if err == nil {
			err = into.fold(page, cited)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Delete removes a session and its descendants, and stops those that are live.
// It does nothing if one of the heads in unchanged is out of date.
func (d *Directory) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) error {
	ids, err := d.Store.Delete(context.WithoutCancel(ctx), key, unchanged...)
	d.Gone(key.Tenant, ids)
	for _, id := range ids {
		d.Hub.announce(key.Tenant, messages.ChangeDeleted, messages.Session{ID: id})
	}
	return err
}
