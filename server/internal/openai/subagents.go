package openai

import (
	"slices"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// subagentObject is always active, since a child can be given more work for as long as it exists.
type subagentObject struct {
	Identity
	Object        string    `json:"object"`
	SessionID     string    `json:"session_id"`
	ParentAgentID string    `json:"parent_agent_id"`
	Name          *string   `json:"name"`
	Instructions  []content `json:"instructions"`
	Status        string    `json:"status"`
	OpenedAt      int64     `json:"opened_at"`
	ClosedAt      *int64    `json:"closed_at"`
}

func describeSubagent(root, child *messages.Session, task []messages.Block) subagentObject {
	shown := subagentObject{
		Identity: Identity{child.ID}, Object: "agent.session.subagent", SessionID: root.ID, ParentAgentID: child.ParentID,
		Name: orNull(child.Title), Status: "active", OpenedAt: child.CreatedAt.Unix(),
	}
	if child.ParentID == root.ID {
		shown.ParentAgentID = agentID(root)
	}
	if task != nil {
		shown.Instructions = agentContent(plainText(task))
	}
	return shown
}

// showSubagent finds the child's task in its first message, which is among the first of its own events.
func showSubagent(c *gate.Call, root, child *messages.Session) (subagentObject, error) {
	const earlyEvents = 8
	records, _, err := c.Tenant.Events(c.Context(), child.ID, messages.EventsRequest{After: child.SettingsSeqs[0], Limit: earlyEvents})
	for _, record := range records {
		event, _ := record.Event()
		if first, ok := event.Data.(*messages.InboxAdded); ok {
			return describeSubagent(root, child, first.Content), nil
		}
	}
	return describeSubagent(root, child, nil), err
}

// subagentOf returns one of a session's descendants.
func subagentOf(c *gate.Call, rootID, id string) (*messages.Session, error) {
	child, err := c.Tenant.Outline(c.Context(), id)
	if messages.CodeOf(err) == messages.SessionNotFound || err == nil && child.RootID != rootID {
		err = notFound("subagent", id)
	}
	return &child, err
}

func subagentRoutes(g *gate.Gate) {
	handle(g, "GET /sessions/{id}/subagents", "subagents", withHistory(func(h *history) error {
		children, err := h.call.Tenant.Descendants(h.call.Context(), h.root.ID)
		if err != nil {
			return err
		}
		slices.SortStableFunc(children, func(a, b messages.Session) int { return a.CreatedAt.Compare(b.CreatedAt) })
		return sendPageOf(h.call, h.paging, children, func(child messages.Session) string { return child.ID },
			func(child messages.Session) (subagentObject, error) { return showSubagent(h.call, h.root, &child) })
	}))
	handle(g, "GET /sessions/{id}/subagents/{subagent}", "subagent", withHistory(func(h *history) error {
		shown, err := showSubagent(h.call, h.root, h.session)
		if err != nil {
			return err
		}
		return send(h.call, shown)
	}))
}
