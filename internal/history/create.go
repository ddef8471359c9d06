package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"troupe/actors/session"
	"troupe/internal/refusal"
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
	// rpc, unless nil, leaves a receipt. scope is a fork's source, or else stands for the caller.
	rpc   *messages.RPC
	scope messages.Key
	// treeSize is how many descendants the root of a child may have.
	treeSize int
	// user is the id of settings.User. A child takes its root's instead.
	user store.UserID
}

// Create makes a top-level session, which starts out cold. The reply is its [messages.Session].
// If request.User asks for it in person, by is their id, and they can't make one once they are deleted.
func (c *Catalog) Create(ctx context.Context, tenant string, by store.UserID, request messages.CreateRequest, rpc *messages.RPC) messages.Reply {
	scope := messages.Key{Tenant: tenant}
	if by != store.NoUser {
		scope.ID = fmt.Sprint("user-", by)
	}
	if reply, known := c.recallCreation(ctx, scope, rpc); known {
		return reply
	}
	settings, refused := session.Configure(messages.NewSessionID(), request, c.Registry.Offer(tenant), c.AgentsOf(ctx, tenant))
	if refused != nil {
		return messages.Reply{Refusal: refused}
	}
	if refused := c.CheckUserStorage(ctx, tenant, by, 0); refused != nil {
		return messages.Reply{Refusal: refused}
	}
	return c.createForCaller(ctx, blueprint{tenant: tenant, settings: settings, rpc: rpc, scope: scope, user: by})
}

// Fork makes a top-level session with the settings that source has now, and its
// history up to the last turn that ended at or before seq; 0 means the latest.
func (c *Catalog) Fork(ctx context.Context, source messages.Key, seq uint64, rpc *messages.RPC) messages.Reply {
	if reply, known := c.recallCreation(ctx, source, rpc); known {
		return reply
	}
	head, err := c.Store.Head(ctx, source)
	if err == nil {
		err = ExpectState(ctx, head)
	}
	if err != nil {
		return c.refuse(source, err)
	}
	f, _, err := Load(ctx, c.Store, source)
	if err != nil {
		return c.refuse(source, err)
	}
	through, err := c.forkPoint(ctx, source, &f.State, seq)
	if err != nil {
		return c.refuse(source, err)
	}
	settings := f.State.ForkSettings(messages.NewSessionID())
	return c.createForCaller(ctx, blueprint{tenant: source.Tenant, settings: settings, through: through, rpc: rpc, scope: source, user: head.UserID})
}

// Launch makes the top-level session that a launch mail is for, unless it exists.
func (c *Catalog) Launch(ctx context.Context, tenant string, launch *messages.Mail) error {
	plan := blueprint{tenant: tenant, settings: launch.Child}
	if launch.Child.User != "" {
		// The sender's id, unlike the name, can't bring back a user who has been deleted.
		sender, err := c.Store.Head(ctx, messages.Key{Tenant: tenant, ID: launch.From})
		if err != nil {
			return err
		}
		plan.user = sender.UserID
	}
	if _, err := c.create(ctx, plan); !errors.Is(err, store.ErrExists) {
		return err
	}
	return nil
}

var turnEnded, rewound = messages.TypeOf(&messages.TurnEnded{}), messages.TypeOf(&messages.SessionRewound{})

func (c *Catalog) forkPoint(ctx context.Context, source messages.Key, state *session.State, seq uint64) (uint64, error) {
	if seq > state.Seq {
		return 0, refusal.PastTheEnd(seq, state.Seq)
	}
	if seq == 0 || seq >= state.Last.End {
		return state.Last.End, nil
	}
	var point uint64
	err := Walk(ctx, c.Store, source, 0, seq, func(record messages.Record) error {
		if record.Type == turnEnded || record.Type == rewound {
			point = record.Seq
		}
		return nil
	})
	return point, err
}

func (c *Catalog) createForCaller(ctx context.Context, plan blueprint) messages.Reply {
	view, err := c.createWithUser(ctx, plan)
	if err == nil {
		return messages.Reply{Value: view}
	}
	if reply, known := c.recallCreation(ctx, plan.scope, plan.rpc); known {
		return reply
	}
	if errors.Is(err, store.ErrExternalID) {
		err = messages.Errorf(messages.RequestConflict, "there is already a session with the externalId %q", plan.settings.ExternalID)
	}
	return c.refuse(plan.scope, err)
}

// create makes a session, or leaves nothing of it.
func (c *Catalog) create(ctx context.Context, plan blueprint) (messages.Session, error) {
	key := messages.Key{Tenant: plan.tenant, ID: plan.settings.SessionID}
	release, err := c.reserveFor(ctx, key, plan)
	if err != nil {
		return messages.Session{}, err
	}
	defer release()
	view, err := c.build(ctx, key, plan)
	switch {
	case err == nil:
		c.OnCreated(plan.tenant, view)
	case plan.through == 0, errors.Is(err, store.ErrExists), errors.Is(err, store.ErrFenced):
		// Nothing is staged, or it is another writer's.
	default:
		if err := c.Store.Stage(context.WithoutCancel(ctx), key, 0, nil, nil); err != nil {
			c.Log.Warn().Err(err).Str("session", key.ID).Msg("an unfinished fork stays on disk until the next start")
		}
	}
	return view, err
}

// reserveFor sets storage aside for a new session. A fork is taken to be as large as its source.
func (c *Catalog) reserveFor(ctx context.Context, key messages.Key, plan blueprint) (release func(), _ error) {
	bytes := int64(len(plan.settings.System))
	if plan.through > 0 {
		source, err := c.Store.Head(ctx, key.Sibling(plan.settings.ForkedFrom))
		if err != nil {
			return nil, err
		}
		bytes += source.Bytes
	}
	release, refused := c.ReserveStorage(key.Tenant, bytes)
	if refused == nil {
		return release, nil
	}
	// The mail that starts a child can come again after the child was made.
	switch _, err := c.Store.Head(ctx, key); {
	case err == nil:
		return nil, store.ErrExists
	case errors.Is(err, store.ErrNotFound):
		return nil, refused
	default:
		return nil, err
	}
}

// build copies a fork's history in chunks, and publishes the session last.
func (c *Catalog) build(ctx context.Context, key messages.Key, plan blueprint) (messages.Session, error) {
	var b Builder
	f := &Fold{Citations: &b.citations}
	if err := c.copyHistory(ctx, key, plan, f); err != nil {
		return messages.Session{}, err
	}
	b.Commit = store.Commit{Key: key, After: f.State.Seq}
	for _, event := range f.State.Begin(Now(), plan.settings) {
		if _, err := b.Add(event); err != nil {
			return messages.Session{}, err
		}
	}
	// Citations are written only now, because those of a message that never left the inbox
	// cancel out, and its images may have been collected. The last chunk goes with the
	// creation, so that a fork with one chunk keeps no image if it is killed.
	for cited := b.citations.List(); len(cited) > citationsPerChunk; cited = cited[citationsPerChunk:] {
		if err := c.Store.Stage(ctx, key, b.Commit.After, nil, cited[:citationsPerChunk]); err != nil {
			return messages.Session{}, err
		}
		for _, staged := range cited[:citationsPerChunk] {
			delete(b.citations, staged.Ref.AttachmentID)
		}
	}
	view, err := b.Finish(&f.State, &f.Snapshots)
	if err != nil {
		return messages.Session{}, err
	}
	if plan.rpc != nil {
		b.Commit.Receipts = []store.Receipt{store.CreationReceipt(creationKey(plan.scope, plan.rpc), plan.rpc.Digest, key.ID, view.Seq)}
	}
	return view, c.Store.Create(ctx, store.Creation{
		Commit: b.Commit, ParentID: view.ParentID, RootID: view.RootID, MaxChildren: plan.treeSize,
		ExternalID: view.ExternalID, CreatedAt: view.CreatedAt, UserID: plan.user,
	})
}

func (c *Catalog) copyHistory(ctx context.Context, key messages.Key, plan blueprint, into *Fold) error {
	for page, err := range Pages(ctx, c.Store, key.Sibling(plan.settings.ForkedFrom), 0, plan.through) {
		if err == nil {
			err = c.Store.Stage(ctx, key, into.State.Seq, page, nil)
		}
		if err != nil {
			return err
		}
		for _, record := range page {
			if err := into.Apply(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// Now returns the time at the precision that the log keeps.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
