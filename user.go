package troupe

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"troupe/internal/access"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
)

// UserGrant says who an end user is, and what they may start.
type UserGrant struct {
	// Name is any text of 1 to 256 bytes.
	Name string
	// Agents name those of which the user may create sessions, and set them to work.
	Agents []string
	// ID, unless it is 0, is from an earlier [User.Grant]. The grant is then void once the
	// user has been deleted, even if the name is used again.
	ID int64
}

// User is a host as one end user sees it. It has only the calls that are safe to offer them,
// on their own top-level sessions, and its answers leave out what they must not see. A request
// that sets a field which is closed to users is refused with [messages.RequestForbidden].
type User struct {
	// tenant is not restricted, so each method checks before it calls it, and filters after.
	tenant *Tenant
	grant  UserGrant
}

// AsUser returns the host as one of the tenant's end users sees it. A void grant is
// refused with [messages.RequestUnauthorized].
func (t *Tenant) AsUser(ctx context.Context, grant UserGrant) (*User, error) {
	if refused := messages.CheckUser(grant.Name); refused != nil {
		return nil, refused
	}
	find := t.host.store.User
	if grant.ID == 0 {
		find = t.host.store.AddUser
	}
	id, err := find(ctx, t.name, grant.Name)
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && grant.ID != 0 && grant.ID != int64(id):
		return nil, refusal.UserGone
	case err != nil:
		return nil, t.refuse("", err)
	}
	grant.ID, grant.Agents = int64(id), slices.Clone(grant.Agents)
	return &User{tenant: &Tenant{name: t.name, host: t.host, user: id}, grant: grant}, nil
}

// DeleteUser voids an end user's tokens, and removes their sessions, whatever they are doing, with their
// timers. The usage stays, under no name. An unknown user is no error. It goes on if ctx ends, and
// once the tokens are void the host finishes it by itself after an error or a crash.
func (t *Tenant) DeleteUser(ctx context.Context, name string) error {
	if refused := messages.CheckUser(name); refused != nil {
		return refused
	}
	return t.refuse("", t.host.tree.DeleteUser(context.WithoutCancel(ctx), t.name, name))
}

// Grant returns the user's grant with its ID, for a program to keep in a credential of its own.
func (u *User) Grant() UserGrant {
	return UserGrant{Name: u.grant.Name, Agents: slices.Clone(u.grant.Agents), ID: u.grant.ID}
}

// Limits is as [Tenant.Limits].
func (u *User) Limits() messages.Limits { return u.tenant.Limits() }

func (u *User) mayUse(agent string) error {
	if !slices.Contains(u.grant.Agents, agent) || agent == "" {
		return messages.Errorf(messages.RequestForbidden, "agent is %.80q; this user's agents are %q", agent, u.grant.Agents)
	}
	return nil
}

// mayInstruct refuses a session that is not of one of the user's agents. They can read it, but not put anything to its model.
func (u *User) mayInstruct(head store.Head) error {
	view, err := history.Summary(head)
	if err != nil {
		return u.refuse(head.Key.ID, err)
	}
	if view.Agent == nil || !slices.Contains(u.grant.Agents, view.Agent.Name) {
		return messages.Errorf(messages.RequestForbidden, "this session is not of one of this user's agents, which are %q", u.grant.Agents)
	}
	return nil
}

// own comes first in each call on a session, and also checks the call's request if it has
// one. Any session but the user's own top-level ones is not found.
func (u *User) own(ctx context.Context, id string, requests ...any) (store.Head, error) {
	for _, request := range requests {
		if err := access.Check(request); err != nil {
			return store.Head{}, err
		}
	}
	head, err := u.tenant.resolve(ctx, id, withHead)
	if err == nil && (head.UserID != u.tenant.user || head.ParentID != "") {
		return store.Head{}, refusal.NotFound(id)
	}
	return head, access.Refusal(err)
}

// refuse words an error of the host's for the user.
func (u *User) refuse(id string, err error) error { return access.Refusal(u.tenant.refuse(id, err)) }

// admitTurn comes before a call that may set a session to work, and done after it.
func (u *User) admitTurn(ctx context.Context, head store.Head) (done func(), _ error) {
	h := u.tenant.host
	done, err := h.userTurns.Admit(ctx, head, access.Limit(h.userMaxTurns, h.registry.Offer(u.tenant.name).MaxTurns()))
	return done, u.tenant.refuse(head.Key.ID, err)
}

// sightIf reads which tools are visible under the version of its agent that a session
// goes by, unless the answer to be filtered names no tool.
func (u *User) sightIf(ctx context.Context, id string, namesTools bool) (access.Sight, error) {
	if !namesTools {
		return access.Sight{}, nil
	}
	head, err := u.own(ctx, id)
	if err != nil {
		return access.Sight{}, err
	}
	outline, err := u.tenant.outline(ctx, head)
	if err != nil {
		return access.Sight{}, u.refuse(id, err)
	}
	agent, err := u.tenant.Definition(ctx, &outline)
	return access.Sight{Tools: agent.VisibleTools}, access.Refusal(err)
}

// show filters the results of a call that returns a session.
func show(view messages.Session, err error) (messages.Session, error) {
	if err != nil {
		return messages.Session{}, access.Refusal(err)
	}
	return access.Session(view), nil
}

// Create makes a session of one of the user's agents. It takes a title, and no other setting.
func (u *User) Create(ctx context.Context, request messages.CreateRequest) (messages.Session, error) {
	if request.User == u.grant.Name {
		request.User = ""
	}
	if err := cmp.Or(access.Check(request), u.mayUse(request.Agent)); err != nil {
		return messages.Session{}, err
	}
	request.User = u.grant.Name
	return show(u.tenant.Create(ctx, request))
}

// List is as [Tenant.List], for the user's own sessions.
func (u *User) List(ctx context.Context, request messages.ListRequest) (messages.SessionPage, error) {
	if request.User == u.grant.Name {
		request.User = ""
	}
	if err := access.Check(request); err != nil {
		return messages.SessionPage{}, err
	}
	page, err := u.tenant.List(ctx, request)
	for i, view := range page.Sessions {
		page.Sessions[i] = access.Session(view)
	}
	return page, access.Refusal(err)
}

// Get returns a session, with the questions for the user that it and its descendants have.
func (u *User) Get(ctx context.Context, id string) (messages.Session, error) {
	if _, err := u.own(ctx, id); err != nil {
		return messages.Session{}, err
	}
	return show(u.tenant.get(ctx, id))
}

// Update changes a session's title.
func (u *User) Update(ctx context.Context, id string, request messages.UpdateRequest) (messages.Session, error) {
	if _, err := u.own(ctx, id, request); err != nil {
		return messages.Session{}, err
	}
	return show(u.tenant.Update(ctx, id, request))
}

// Delete is as [Tenant.Delete].
func (u *User) Delete(ctx context.Context, id string) error {
	if _, err := u.own(ctx, id); err != nil {
		return err
	}
	return access.Refusal(u.tenant.Delete(ctx, id))
}
