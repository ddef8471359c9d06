package openai

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"troupe"
	"troupe/messages"
	"troupe/server/internal/gate"
)

type sessionObject struct {
	Identity
	Object          string           `json:"object"`
	Agent           sessionAgent     `json:"agent"`
	Environment     typed            `json:"environment"`
	Status          string           `json:"status"`
	Error           *string          `json:"error"`
	RequiredActions []requiredAction `json:"required_actions"`
	Metadata        metadata         `json:"metadata"`
	Usage           *usageObject     `json:"usage"`
	VaultIDs        []string         `json:"vault_ids"`
	CreatedAt       int64            `json:"created_at"`
	LastActiveAt    int64            `json:"last_active_at"`
}

type sessionAgent struct {
	ID   string  `json:"id"`
	Name *string `json:"name"`
	Settings
}

// The statuses of a session. Turns and items have the first and the last too.
const (
	statusInProgress     = "in_progress"
	statusIdle           = "idle"
	statusRequiresAction = "requires_action"
	statusFailed         = "failed"
)

// agentID returns the id of the agent that works in a session. A subagent's is its session's.
func agentID(session *messages.Session) string {
	switch {
	case session.ParentID != "":
		return session.ID
	case session.Agent != nil:
		return session.Agent.Name
	default:
		return "default"
	}
}

func treeUsage(session *messages.Session) messages.Usage {
	return *cmp.Or(session.TreeUsage, &session.Usage)
}

// describeSession leaves out the required actions, for which descendants may have to be read.
func describeSession(tenant *troupe.Tenant, session *messages.Session, agent *messages.Agent) sessionObject {
	shown := sessionObject{
		Identity: Identity{session.ID}, Object: "agent.session", Environment: typed{"none"}, Status: statusIdle, Error: orNull(session.Error),
		Agent:    sessionAgent{ID: agentID(session), Name: orNull(agent.Title), Settings: settingsOf(tenant, agent)},
		Metadata: metadataOf(session.Metadata), Usage: showUsage(treeUsage(session)),
		CreatedAt: session.CreatedAt.Unix(), LastActiveAt: session.UpdatedAt.Unix(),
	}
	switch {
	case session.Error != "":
		shown.Status = statusFailed
	case len(session.Questions) > 0:
		shown.Status = statusRequiresAction
	case session.Run != nil || session.InboxSize > 0:
		shown.Status = statusInProgress
	}
	return shown
}

func showSession(c *gate.Call, session *messages.Session) (sessionObject, error) {
	agent, err := c.Tenant.Definition(c.Context(), session)
	if err != nil {
		return sessionObject{}, err
	}
	shown, asker := describeSession(c.Tenant, session, &agent), session
	for _, question := range session.Questions {
		if question.SessionID != asker.ID {
			child, err := c.Tenant.Outline(c.Context(), question.SessionID)
			if err != nil && messages.CodeOf(err) != messages.SessionNotFound {
				return shown, err
			}
			asker = &child
		}
		// Without a run, the question has been closed since it was read.
		if asker.Run != nil {
			shown.RequiredActions = append(shown.RequiredActions, actionFor(question, turnID(asker.ID, asker.Run.Seq)))
		}
	}
	return shown, nil
}

// outline returns a top-level session. A subagent is reached only through its own routes.
func outline(ctx context.Context, tenant *troupe.Tenant, id string) (*messages.Session, error) {
	session, err := tenant.Outline(ctx, id)
	if err == nil && session.ParentID != "" {
		err = notFound("session", id)
	}
	return &session, err
}

func sendSession(c *gate.Call, id string) error {
	session, err := outline(c.Context(), c.Tenant, id)
	if err != nil {
		return err
	}
	shown, err := showSession(c, session)
	if err != nil {
		return err
	}
	return send(c, shown)
}

func sessionRoutes(g *gate.Gate) {
	handleBody(g, "POST /sessions", "create", g.Bodies.Images, createSession)
	handle(g, "GET /sessions", "list", listSessions)
	handle(g, "GET /sessions/{id}", "get", func(c *gate.Call, p *gate.SessionPath) error { return sendSession(c, p.ID) })
	handleBody(g, "POST /sessions/{id}", "update", gate.SettingsBody, updateSession)
	handle(g, "DELETE /sessions/{id}", "delete", func(c *gate.Call, p *gate.SessionPath) error {
		_, err := outline(c.Context(), c.Tenant, p.ID)
		if err == nil {
			err = c.Tenant.Delete(c.Context(), p.ID)
		}
		if err != nil {
			return err
		}
		return sendDeleted(c, "agent.session", p.ID)
	})
}

// SessionParams are what a session can be given both when it is made and later.
type SessionParams struct {
	Agent              *SettingsParams    `json:"agent"`
	Metadata           optional[metadata] `json:"metadata"`
	Review             string             `json:"review"`
	PromptCacheOptions struct {
		TTL string `json:"ttl"`
	} `json:"prompt_cache_options"`
}

func (p *SessionParams) check() error {
	return cmp.Or(only("review", p.Review, "the operator says in the host's config which tools need an approval", "none"),
		only("prompt_cache_options.ttl", p.PromptCacheOptions.TTL, "the operator sets up caching for each model in the host's config"))
}

func updateSession(c *gate.Call, p *gate.SessionPath, body SessionParams) error {
	for tried := uint64(0); ; {
		update, err := updateOf(c, p.ID, body)
		if err == nil {
			_, err = c.Tenant.Update(c.Context(), p.ID, update)
		}
		switch {
		case err == nil:
			return sendSession(c, p.ID)
		case messages.CodeOf(err) != messages.RequestConflict || update.IfSettingsSeq == tried:
			return err
		}
		// Another update came between reading the definition and replacing it.
		tried = update.IfSettingsSeq
	}
}

func updateOf(c *gate.Call, id string, body SessionParams) (update messages.UpdateRequest, _ error) {
	session, err := outline(c.Context(), c.Tenant, id)
	err = cmp.Or(err, body.check())
	if err == nil && body.Metadata.Given {
		update.Metadata, err = body.Metadata.Value.encode()
	}
	if err == nil && body.Agent != nil {
		err = changeAgent(c, session, body.Agent, &update)
	}
	return update, err
}

// changeAgent gives the session a definition of its own, unless only its model changes.
func changeAgent(c *gate.Call, session *messages.Session, change *SettingsParams, update *messages.UpdateRequest) error {
	agent, err := c.Tenant.Definition(c.Context(), session)
	if err == nil {
		err = change.applyTo(&agent)
	}
	if change.Model.Given {
		update.Model = &agent.Model
	} else {
		// The session keeps the model that it has by then.
		agent.Model = ""
	}
	if change.Tools.Given || change.Instructions.Given || change.Text.Given || change.MultiAgent.Given {
		// The definition holds the session's own system prompt and tools too.
		update.Definition, update.System, update.Tools = &agent, new(""), &[]messages.ToolSpec{}
		update.IfSettingsSeq = slices.Max(session.SettingsSeqs)
	}
	return err
}

type listParams struct {
	Paging
	AgentID  string            `query:"agent_id"`
	Metadata map[string]string `query:"metadata,deepObject"`
}

func (p *listParams) matches(session *messages.Session) bool {
	has := metadataOf(session.Metadata)
	for key, wanted := range p.Metadata {
		if value, found := has[key]; !found || value != wanted {
			return false
		}
	}
	return (p.AgentID == "" || p.AgentID == agentID(session)) && !strings.HasPrefix(session.ExternalID, holderPrefix)
}

func listSessions(c *gate.Call, p *listParams) error {
	return sendPage(c, p.Paging, func(yield func(sessionObject, error) bool) {
		for session, err := range c.Tenant.Outlines(c.Context(), p.After, !p.latestFirst()) {
			if messages.CodeOf(err) == messages.SessionNotFound {
				err = p.unknownCursor()
			}
			if err != nil {
				yield(sessionObject{}, err)
				return
			}
			if !p.matches(&session) {
				continue
			}
			if session.Children > 0 {
				session, err = c.Tenant.Outline(c.Context(), session.ID)
			}
			var shown sessionObject
			if err == nil {
				shown, err = showSession(c, &session)
			}
			if messages.CodeOf(err) != messages.SessionNotFound && !yield(shown, err) {
				return
			}
		}
	})
}
