package openai

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// holderPrefix starts the external id of a session that exists only to hold a fresh timer. Lists of sessions leave it out.
const holderPrefix = "openai-automation:"

type automationParams struct {
	Type       string   `json:"type"`
	Name       string   `json:"name"`
	Metadata   metadata `json:"metadata"`
	Expression string   `json:"expression"`
	Timezone   string   `json:"timezone"`
	RunAt      int64    `json:"run_at"`
	Target     struct {
		Type string `json:"type"`

		SessionID    string `json:"session_id"`
		Instructions string `json:"instructions"`

		AgentID     string          `json:"agent_id"`
		Agent       *SettingsParams `json:"agent"`
		Environment jsontext.Value  `json:"environment"`
		VaultIDs    []string        `json:"vault_ids"`
		Input       []inputMessage  `json:"input"`
		Metadata    metadata        `json:"metadata"`
	} `json:"target"`
}

// timerMetadata is what the timer keeps of its automation. Request is the same for equal requests.
type timerMetadata struct {
	Name     string   `json:"name"`
	Metadata metadata `json:"metadata"`
	Request  string   `json:"request"`
}

type automationPath struct {
	TimerID string `path:"timer"`
}

func automationRoutes(g *gate.Gate) {
	handleBody(g, "POST /automations", "create-automation", g.Bodies.Images, createAutomation)
	handle(g, "GET /automations", "list-automations", listAutomations)
	handle(g, "GET /automations/{timer}", "get-automation", func(c *gate.Call, p *automationPath) error { return sendAutomation(c, p.TimerID) })
	handle(g, "DELETE /automations/{timer}", "delete-automation", deleteAutomation)
	handle(g, "GET /automations/{timer}/invocations", "invocations", listInvocations)
	handle(g, "GET /automations/{timer}/invocations/{invocation}", "invocation", getInvocation)
	const isFixed = "a timer can't be changed; delete the automation, and create another"
	refuseRoute(g, "POST /automations/{timer}", "updating an automation", isFixed)
	refuseRoute(g, "POST /automations/{timer}/pause", "pausing an automation", isFixed)
	refuseRoute(g, "POST /automations/{timer}/resume", "resuming an automation", isFixed)
	refuseRoute(g, "POST /automations/{timer}/invocations", "invoking an automation by hand", "send its input to a session yourself")
}

// timer returns the request for the timer, without its content.
func (p *automationParams) timer() (timer messages.TimerRequest, err error) {
	switch {
	case p.Type == "periodic" && p.Expression != "" && p.RunAt == 0:
		timer.Cron, timer.Timezone = p.Expression, p.Timezone
	case p.Type == "once" && p.RunAt > 0 && p.Expression+p.Timezone == "":
		const endOfYear9999 = 253402300799
		timer.At = time.Unix(min(p.RunAt, endOfYear9999), 0).UTC()
	default:
		return timer, messages.Invalid(`an automation has the type "periodic" with expression and timezone, or "once" with run_at`)
	}
	if _, err := p.Metadata.encode(); err != nil {
		return timer, err
	}
	timer.Metadata, err = messages.Marshal(timerMetadata{p.Name, p.Metadata, fingerprint(p)})
	return timer, err
}

func createAutomation(c *gate.Call, attempt *Attempt, body automationParams) error {
	timer, err := body.timer()
	if err == nil && attempt.blind() {
		err = refuseTwinAutomation(c, body.Target.SessionID, fingerprint(&body))
	}
	if err != nil {
		return err
	}
	timer.RPCID = "openai:" + attempt.id()
	var set messages.Timer
	target := &body.Target
	forNew := target.AgentID != "" || target.Agent != nil || target.Environment != nil || target.VaultIDs != nil || target.Input != nil || target.Metadata != nil
	switch {
	case target.Type == "existing_session" && !forNew:
		timer.Content = []messages.Part{textPart(target.Instructions)}
		_, err = outline(c.Context(), c.Tenant, target.SessionID)
		if err == nil {
			set, err = c.Tenant.SetTimer(c.Context(), target.SessionID, timer)
		}
	case target.Type == "new_session" && target.SessionID+target.Instructions == "" && (target.Agent == nil) != (target.AgentID == ""):
		set, err = setFreshTimer(c, &body, timer)
	default:
		err = messages.Invalid(`target has the type "existing_session" with session_id and instructions, or "new_session" with environment, input, and either agent or agent_id`)
	}
	if err != nil {
		return err
	}
	return sendAutomation(c, set.TimerID)
}

// setFreshTimer makes the session whose settings each firing copies.
func setFreshTimer(c *gate.Call, body *automationParams, timer messages.TimerRequest) (messages.Timer, error) {
	target := &body.Target
	request, err := newSession(c, target.AgentID, target.Agent, target.Metadata)
	parts, badInput := partsOfMessages("target.input", target.Input)
	if err := cmp.Or(checkEnvironment("target.environment", target.Environment, target.VaultIDs), err, badInput); err != nil {
		return messages.Timer{}, err
	}
	// Each firing takes the saved agent's latest version.
	request.Agent, request.Title, request.RPCID, request.ExternalID = target.AgentID, body.Name, holderPrefix+timer.RPCID, holderPrefix+timer.RPCID
	holder, err := c.Tenant.Create(c.Context(), request)
	if err != nil {
		return messages.Timer{}, err
	}
	timer.Fresh, timer.Content = true, parts
	set, err := c.Tenant.SetTimer(c.Context(), holder.ID, timer)
	if isFinal(err) {
		discard(c, &holder)
	}
	return set, err
}

func refuseTwinAutomation(c *gate.Call, sessionID, request string) error {
	all, err := activeAutomations(c, sessionID)
	for _, other := range all {
		if other.kept.Request == request && isRecent(other.createdAt) {
			return mayRepeat(other.set.TimerID)
		}
	}
	return err
}

func sendAutomation(c *gate.Call, id string) error {
	found, err := findAutomation(c, id)
	if err != nil {
		return err
	}
	shown, err := found.show(c)
	if err != nil {
		return err
	}
	return send(c, shown)
}

func deleteAutomation(c *gate.Call, p *automationPath) error {
	found, err := findAutomation(c, p.TimerID)
	switch {
	case err != nil:
	case strings.HasPrefix(found.session.ExternalID, holderPrefix):
		err = c.Tenant.Delete(c.Context(), found.session.ID)
	case found.active:
		err = c.Tenant.RemoveTimer(c.Context(), found.session.ID, p.TimerID)
	default:
		err = messages.Errorf(messages.RequestConflict, "the automation has completed, and stays in its session's log until the session is deleted")
	}
	if err != nil {
		return err
	}
	return sendDeleted(c, "agent.automation", p.TimerID)
}

type automationsParams struct {
	Paging
	SessionID string `query:"session_id"`
}

func listAutomations(c *gate.Call, p *automationsParams) error {
	all, err := activeAutomations(c, p.SessionID)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(a *automation) bool { return p.SessionID != "" && a.set.Fresh })
	slices.SortStableFunc(all, func(a, b *automation) int { return a.createdAt.Compare(b.createdAt) })
	return sendPageOf(c, p.Paging, all, func(a *automation) string { return a.set.TimerID },
		func(a *automation) (automationObject, error) { return a.show(c) })
}
