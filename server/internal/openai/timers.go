package openai

import (
	"cmp"
	"slices"
	"time"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// automation is a timer, as its session's log has it.
type automation struct {
	session   *messages.Session
	set       *messages.TimerSet
	seq       uint64
	createdAt time.Time
	kept      timerMetadata
	// callID is that of the call with which the model set it, if it did.
	callID string
	active bool
}

// readAutomation reads the event that the timer's id names, and the one before, which is the model's call.
func readAutomation(c *gate.Call, session *messages.Session, id string) (*automation, error) {
	_, seq, _ := messages.ParseItemID(id, messages.TimerItem)
	records, _, err := c.Tenant.Events(c.Context(), session.ID, messages.EventsRequest{After: max(seq, 2) - 2, Limit: 2})
	a := &automation{session: session, seq: seq, active: slices.ContainsFunc(session.Timers, func(timer messages.Timer) bool { return timer.TimerID == id })}
	for _, record := range records {
		event, _ := record.Event()
		if call, ok := event.Data.(*messages.ToolCalled); ok {
			a.callID = call.CallID
		}
		if set, ok := event.Data.(*messages.TimerSet); ok && set.TimerID == id {
			a.set, a.createdAt = set, event.Time
			// A timer from Troupe's own API may have metadata of any other shape, or none.
			_ = messages.Unmarshal(set.Metadata, &a.kept)
			return a, nil
		}
	}
	return nil, cmp.Or(err, notFound("automation", id))
}

// findAutomation finds a timer that has yet to fire, or one that was to fire once and has.
func findAutomation(c *gate.Call, id string) (*automation, error) {
	missing := notFound("automation", id)
	sessionID, _, _ := messages.ParseItemID(id, messages.TimerItem)
	session, err := c.Tenant.Outline(c.Context(), sessionID)
	if messages.CodeOf(err) == messages.SessionNotFound {
		return nil, missing
	}
	if err != nil {
		return nil, err
	}
	found, err := readAutomation(c, &session, id)
	if err != nil || found.active {
		return found, err
	}
	if found.set.Cron != "" {
		return nil, missing
	}
	fired, err := found.invocations(c)
	if err == nil && len(fired) == 0 {
		err = missing
	}
	return found, err
}

// activeAutomations returns the timers of one session or, for which it passes over all the sessions, of the tenant.
func activeAutomations(c *gate.Call, sessionID string) (all []*automation, _ error) {
	sessions := c.Tenant.Outlines(c.Context(), "", false)
	if sessionID != "" {
		sessions = func(yield func(messages.Session, error) bool) { yield(c.Tenant.Outline(c.Context(), sessionID)) }
	}
	for session, err := range sessions {
		if err != nil {
			return nil, err
		}
		for _, timer := range session.Timers {
			switch found, err := readAutomation(c, &session, timer.TimerID); {
			case err == nil:
				all = append(all, found)
			case messages.CodeOf(err) != messages.SessionNotFound:
				return nil, err
			}
		}
	}
	return all, nil
}

type automationObject struct {
	Identity
	Object     string         `json:"object"`
	Type       string         `json:"type"`
	Name       string         `json:"name"`
	Status     string         `json:"status"`
	Metadata   metadata       `json:"metadata"`
	CreatedAt  int64          `json:"created_at"`
	CreatedBy  map[string]any `json:"created_by"`
	Target     map[string]any `json:"target"`
	Expression string         `json:"expression,omitzero"`
	Timezone   string         `json:"timezone,omitzero"`
	RunAt      int64          `json:"run_at,omitzero"`
}

func (a *automation) show(c *gate.Call) (automationObject, error) {
	shown := automationObject{
		Identity: Identity{a.set.TimerID}, Object: "agent.automation", Type: "once", Name: cmp.Or(a.kept.Name, a.set.Label), Status: "active",
		Metadata: a.kept.Metadata, CreatedAt: a.createdAt.Unix(), CreatedBy: map[string]any{"type": "developer"}, RunAt: a.set.NextAt.Unix(),
	}
	if a.set.Cron != "" {
		shown.Type, shown.Expression, shown.Timezone, shown.RunAt = "periodic", a.set.Cron, cmp.Or(a.set.Timezone, "UTC"), 0
	}
	if !a.active {
		shown.Status = statusCompleted
	}
	if a.set.ByModel {
		shown.CreatedBy = map[string]any{"type": "agent", "session_id": a.session.ID, "tool_call_id": a.callID}
	}
	if !a.set.Fresh {
		shown.Target = map[string]any{"type": "existing_session", "session_id": a.session.ID, "instructions": plainText(a.set.Content)}
		return shown, nil
	}
	shown.Target = map[string]any{
		"type": "new_session", "agent": nil, "agent_id": nil, "environment": typed{"none"}, "vault_ids": []string{}, "metadata": metadataOf(a.session.Metadata),
		"input": []map[string]any{{"type": "message", "role": messages.RoleUser, "content": contentOf(a.session.ID, a.set.Content)}},
	}
	if saved := a.session.Agent; saved != nil && saved.Version != 0 {
		shown.Target["agent_id"] = saved.Name
		return shown, nil
	}
	agent, err := c.Tenant.Definition(c.Context(), a.session)
	shown.Target["agent"] = settingsOf(c.Tenant, &agent)
	return shown, err
}

type invocationObject struct {
	Identity
	Object       string     `json:"object"`
	AutomationID string     `json:"automation_id"`
	SessionID    *string    `json:"session_id"`
	Status       string     `json:"status"`
	SkipReason   *string    `json:"skip_reason"`
	Error        *turnError `json:"error"`
	CreatedAt    int64      `json:"created_at"`
	ScheduledAt  int64      `json:"scheduled_at"`
	Source       struct {
		Type       string            `json:"type"`
		Automation *automationObject `json:"automation"`
	} `json:"source"`
}

var firingEvents = []string{messages.TypeOf(&messages.TimerFired{}), messages.TypeOf(&messages.MailSettled{})}

// invocations returns the timer's firings in order, for which it passes over the log since the timer was set.
func (a *automation) invocations(c *gate.Call) (fired []*invocationObject, _ error) {
	shown, err := a.show(c)
	launching := map[string]*invocationObject{}
	for after, more := a.seq, true; more && err == nil; {
		var records []messages.Record
		records, more, err = c.Tenant.Events(c.Context(), a.session.ID, messages.EventsRequest{After: after})
		for _, record := range records {
			after = record.Seq
			if !slices.Contains(firingEvents, record.Type) {
				continue
			}
			event, err := record.Event()
			if err != nil {
				return nil, err
			}
			if firing, ok := event.Data.(*messages.TimerFired); ok && firing.TimerID == a.set.TimerID {
				fired = append(fired, a.invocation(event, firing, &shown))
				launching[firing.SessionID] = fired[len(fired)-1]
			}
			if settled, ok := event.Data.(*messages.MailSettled); ok && launching[settled.To] != nil {
				launching[settled.To].settle(settled)
				delete(launching, settled.To)
			}
		}
	}
	return fired, err
}

func (a *automation) invocation(event messages.Event, firing *messages.TimerFired, source *automationObject) *invocationObject {
	shown := &invocationObject{
		Identity: Identity{messages.ItemID(a.session.ID, "inv", event.Seq)}, Object: "agent.automation.invocation", AutomationID: firing.TimerID,
		Status: statusCompleted, CreatedAt: event.Time.Unix(), ScheduledAt: firing.DueAt.Unix(),
	}
	shown.Source.Type, shown.Source.Automation = "automation", source
	if !a.set.Fresh {
		shown.SessionID = &a.session.ID
	}
	switch {
	case firing.Skipped:
		shown.Status, shown.SkipReason = "skipped", new("pending_delivery")
	case a.set.Fresh:
		shown.Status = "queued"
	}
	return shown
}

// settle records whether the firing's new session was made.
func (i *invocationObject) settle(mail *messages.MailSettled) {
	if mail.Refusal != nil {
		i.Status, i.Error = statusFailed, &turnError{string(mail.Refusal.Code), mail.Refusal.Message}
		return
	}
	i.Status, i.SessionID = statusCompleted, &mail.To
}

func invocationsOf(c *gate.Call) ([]*invocationObject, error) {
	found, err := findAutomation(c, c.Request.PathValue("timer"))
	if err != nil {
		return nil, err
	}
	return found.invocations(c)
}

func listInvocations(c *gate.Call, p *Paging) error {
	fired, err := invocationsOf(c)
	if err != nil {
		return err
	}
	return sendPageOf(c, *p, fired, (*invocationObject).id, func(shown *invocationObject) (*invocationObject, error) { return shown, nil })
}

func getInvocation(c *gate.Call, _ *gate.None) error {
	id := c.Request.PathValue("invocation")
	fired, err := invocationsOf(c)
	if i := slices.IndexFunc(fired, func(shown *invocationObject) bool { return shown.ID == id }); i >= 0 && err == nil {
		return send(c, fired[i])
	}
	return cmp.Or(err, notFound("invocation", id))
}
