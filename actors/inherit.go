package actors

import (
	"context"
	"errors"

	"troupe/internal/history"
	"troupe/internal/store"
)

// inherit shows a child's machine its ancestors as their heads describe them. It wakes none of them.
func (a *sessionActor) inherit(ctx context.Context) error {
	ancestors, err := history.Summaries(ctx, a.node.config.Store, a.key().Tenant, a.machine.Settings.Ancestors)
	if err == nil {
		a.record(a.machine.Inherit(a.env(), ancestors))
	}
	return err
}

// inheritAgain follows each commit of a child, and looks at the ancestors once more
// when the child's head has left rest. Until then a change above was not sent to the
// child, and it may have come after the child's first look. From then on, each is sent.
func (a *sessionActor) inheritAgain(commit *store.Commit) {
	wasWorking := a.journal.working
	a.journal.working = !history.Rests(commit.Activity, commit.WakeAt)
	if wasWorking || !a.journal.working || a.machine.Settings.ParentID() == "" {
		return
	}
	// An ancestor that is gone has taken this session with it, as the next commit will find.
	if err := a.inherit(context.Background()); err != nil && !errors.Is(err, store.ErrNotFound) {
		panic(commitFailed{err})
	}
}
