package storetest

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"troupe/internal/store"
)

var userTests = map[string]func(*Fixture){
	"ListsGoByUserAndByUpdate":   listsGoByUserAndByUpdate,
	"AForgottenUserIsGone":       aForgottenUserIsGone,
	"ForgettingRacesCreation":    forgettingRacesCreation,
	"AgentsHaveVersions":         agentsHaveVersions,
	"APutCanRequireAVersion":     aPutCanRequireAVersion,
	"RivalPutsGetOneVersionEach": rivalPutsGetOneVersionEach,
}

// Enrol returns a user's id.
func (f *Fixture) Enrol(name string) store.UserID {
	f.T.Helper()
	id, err := f.AddUser(f.T.Context(), Tenant, name)
	f.NoError(err)
	return id
}

// Forget removes a user's name, and returns their id.
func (f *Fixture) Forget(name string) store.UserID {
	f.T.Helper()
	id, err := f.ForgetUser(f.T.Context(), Tenant, name)
	f.NoError(err)
	return id
}

// Owned returns the creation of a user's top-level session.
func Owned(id string, user store.UserID) store.Creation {
	c := Root(id)
	c.UserID = user
	return c
}

// Listed returns all that a query finds, two to a page.
func (f *Fixture) Listed(q store.Query) (all []string) {
	f.T.Helper()
	for q.Tenant, q.Limit = Tenant, 2; ; {
		heads, next, err := f.List(f.T.Context(), q)
		f.NoError(err)
		if all, q.Cursor = append(all, ids(heads)...), next; next == "" {
			return all
		}
	}
}

func listsGoByUserAndByUpdate(f *Fixture) {
	ann, bob := f.Enrol("ann"), f.Enrol("bob")
	f.Make(Owned("a1", ann), Owned("b1", bob), Owned("a2", ann), Root("none"), Owned("a3", ann), Child("child", "a1", "a1"))
	for i, id := range []string{"a2", "b1", "a1", "child"} {
		f.Commit(store.Commit{Key: Key(id), Epoch: 1, After: 1, UpdatedAt: At(i + 1)})
	}
	f.Commit(Next("a2", 1, 1))
	f.Reopen()
	f.Equal(ann, f.HeadOf("child").UserID)
	f.Equal(At(1), f.HeadOf("a2").UpdatedAt)
	f.Equal([]string{"a3", "none", "a2", "b1", "a1"}, f.Listed(store.Query{}))
	f.Equal([]string{"a1", "b1", "a2", "a3", "none"}, f.Listed(store.Query{ByUpdate: true}))
	f.Equal([]string{"a3", "a2", "a1"}, f.Listed(store.Query{UserID: ann}))
	q := store.Query{UserID: ann, ByUpdate: true}
	f.Equal([]string{"a1", "a2", "a3"}, f.Listed(q))
	q.Cursor = q.CursorAt(f.HeadOf("a2"))
	f.Equal([]string{"a2", "a3"}, f.Listed(q))

	f.Drop("a2")
	f.Equal([]string{"a3"}, f.Listed(q))
	f.Equal([]string{"a3", "a1"}, f.Listed(store.Query{UserID: ann}))
	f.Equal([]string{"a1", "b1", "a3", "none"}, f.Listed(store.Query{ByUpdate: true}))
}

func aForgottenUserIsGone(f *Fixture) {
	ctx := f.T.Context()
	const name = "Ann\x00\xff"
	for _, bad := range []string{"", strings.Repeat("x", store.MaxName+1)} {
		_, err := f.AddUser(ctx, Tenant, bad)
		f.ErrorIs(err, store.ErrInvalid)
	}
	ann := f.Enrol(name)
	f.Equal(ann, f.Enrol(name))
	_, err := f.User(ctx, "other", name)
	f.ErrorIs(err, store.ErrNotFound)
	theirs := Owned("a", ann)
	theirs.Key.Tenant = "other"
	f.ErrorIs(f.Create(ctx, theirs), store.ErrNotFound)

	c := Owned("a", ann)
	c.Usage = []store.Usage{Used(1, "m", 5)}
	f.Make(c)
	f.NoError(f.DropUser(ctx, Tenant, ann))
	f.Equal([]store.Entry{{UserID: ann, User: name, Usage: Used(1, "m", 5)}}, f.Ledger())
	f.Equal(ann, f.Forget(name))
	f.Reopen()

	forgotten, err := f.ForgottenUsers(ctx)
	f.NoError(err)
	f.Equal([]store.User{{Tenant: Tenant, ID: ann}}, forgotten)
	f.Equal([]string{"a"}, f.Listed(store.Query{UserID: ann}))
	_, err = f.ForgetUser(ctx, Tenant, name)
	f.ErrorIs(err, store.ErrNotFound)
	_, err = f.User(ctx, Tenant, name)
	f.ErrorIs(err, store.ErrNotFound)
	f.ErrorIs(f.Create(ctx, Owned("b", ann)), store.ErrNotFound)
	f.NotContains(fmt.Sprint(f.Dump()), name)
	f.NotEqual(ann, f.Enrol(name))
	f.Equal([]store.Entry{{UserID: ann, Usage: Used(1, "m", 5)}}, f.Ledger())

	f.Drop("a")
	f.NoError(f.DropUser(ctx, Tenant, ann))
	forgotten, err = f.ForgottenUsers(ctx)
	f.NoError(err)
	f.Empty(forgotten)
}

func forgettingRacesCreation(f *Fixture) {
	ctx := f.T.Context()
	f.concurrently(Scale(1000, 25), func(i int) error {
		name := fmt.Sprint(i)
		var (
			wg    sync.WaitGroup
			users [2]store.UserID
			errs  [2]error
		)
		for n := range users {
			wg.Go(func() { users[n], errs[n] = f.AddUser(ctx, Tenant, name) })
		}
		wg.Wait()
		if err := errors.Join(errs[:]...); err != nil || users[0] != users[1] {
			return fmt.Errorf("one name got the ids %v: %w", users, err)
		}
		wg.Go(func() { errs[0] = f.Create(ctx, Owned(name, users[0])) })
		_, forgetting := f.ForgetUser(ctx, Tenant, name)
		listed, _, err := f.List(ctx, store.Query{Tenant: Tenant, UserID: users[0], Limit: 1})
		wg.Wait()
		if errs[0] == nil && len(listed) == 1 || errors.Is(errs[0], store.ErrNotFound) && len(listed) == 0 {
			return errors.Join(forgetting, err)
		}
		return fmt.Errorf("a session must be refused, or be listed once its user is forgotten; %d were listed, and creating gave: %w", len(listed), errs[0])
	})
}

// Define puts an agent.
func (f *Fixture) Define(name, definition string) store.Agent {
	f.T.Helper()
	agent, err := f.PutAgent(f.T.Context(), Tenant, name, []byte(definition), 0)
	f.NoError(err)
	return agent
}

func agentsHaveVersions(f *Fixture) {
	ctx := f.T.Context()
	version := func(version int) store.Agent {
		agent, err := f.Agent(ctx, Tenant, "support", version)
		if err != nil {
			f.ErrorIs(err, store.ErrNotFound)
		}
		return agent
	}
	listed := func(tenant string) []store.Agent {
		agents, err := f.Agents(ctx, tenant)
		f.NoError(err)
		return agents
	}
	_, err := f.PutAgent(ctx, Tenant, "empty", nil, 0)
	f.ErrorIs(err, store.ErrInvalid)
	large := strings.Repeat("x", 300_000)
	first, second, other := f.Define("support", large), f.Define("support", "two"), f.Define("z", "other")
	f.Equal([]int{1, 2, 1}, []int{first.Version, second.Version, other.Version})
	f.Equal(second, f.Define("support", "two"))
	f.Reopen()
	f.Equal(first, version(1))
	f.Equal(second, version(0))
	f.Zero(version(3))
	f.Equal([]store.Agent{second, other}, listed(Tenant))
	f.Empty(listed("other"))
	f.EqualValues(len(large)+8, f.Stored(Tenant))

	f.NoError(f.DeleteAgent(ctx, Tenant, "support"))
	f.ErrorIs(f.DeleteAgent(ctx, Tenant, "support"), store.ErrNotFound)
	f.Zero(version(0))
	f.Equal([]store.Agent{other}, listed(Tenant))
	f.EqualValues(5, f.Stored(Tenant))
	f.Equal(3, f.Define("support", "two").Version)
	f.Zero(version(1))
	f.Zero(version(2))
}

func aPutCanRequireAVersion(f *Fixture) {
	replace := func(version int) error {
		_, err := f.PutAgent(f.T.Context(), Tenant, "a", fmt.Append(nil, "after ", version), version)
		return err
	}
	f.ErrorIs(replace(1), store.ErrFenced)
	f.Define("a", "first")
	f.NoError(replace(1))
	f.ErrorIs(replace(1), store.ErrFenced)
	f.NoError(f.DeleteAgent(f.T.Context(), Tenant, "a"))
	f.ErrorIs(replace(2), store.ErrFenced)
}

func rivalPutsGetOneVersionEach(f *Fixture) {
	got := make([]store.Agent, 20)
	f.concurrently(len(got), func(i int) (err error) {
		got[i], err = f.PutAgent(f.T.Context(), Tenant, "a", fmt.Append(nil, i), 0)
		return err
	})
	for _, agent := range got {
		stored, err := f.Agent(f.T.Context(), Tenant, "a", agent.Version)
		f.NoError(err)
		f.Equal(agent, stored)
	}
}
