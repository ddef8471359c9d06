package actors

import (
	"cmp"

	"troupe/messages"
)

// observer reports a session to metrics, the log and its tenant's feed.
type observer struct {
	// status and inbox are what the gauges count for this session.
	status    messages.Status
	inbox     int
	announced feedFields
}

// feedFields are the fields of a session whose changes are announced to feeds.
type feedFields struct {
	status       messages.Status
	retry        *messages.RetryWait
	lastRun      *messages.LastRun
	title, model string
	goal         *messages.Goal
	plan         messages.Plan
	children     int
	questions    questionSet
}

// questionSet tells lists of open questions apart: ids only ever come at the end.
type questionSet struct {
	count, claimed int
	last           string
}

func feedFieldsOf(s *messages.Session) feedFields {
	f := feedFields{status: s.Status, retry: s.Retry, lastRun: s.LastRun, title: s.Title, model: s.Model, goal: s.Goal, plan: s.Plan, children: s.Children}
	for i := range s.Questions {
		f.questions.count, f.questions.last = i+1, s.Questions[i].QuestionID
		if !s.Questions[i].ClaimedUntil.IsZero() {
			f.questions.claimed++
		}
	}
	return f
}

func (o *observer) start(a *sessionActor) {
	a.node.config.Metrics.SessionsLive.Inc()
	summary := a.machine.Summary()
	*o = observer{announced: feedFieldsOf(&summary)}
	if a.node.config.Supervisor.Crashed(a.key()) {
		// The last commit may have been written, and never announced.
		o.announced = feedFields{}
		o.announce(a, summary)
	}
}

func (o *observer) stop(a *sessionActor) {
	a.node.config.Metrics.SessionsLive.Dec()
	o.count(a, "", 0)
	a.entry.waitingSince.Store(0)
}

func (o *observer) decided(a *sessionActor) {
	o.count(a, a.machine.Status(), a.machine.Inbox.Len())
	var since int64
	if o.status == messages.Running && o.inbox > 0 {
		since = a.machine.Inbox.Oldest().UnixNano()
	}
	a.entry.waitingSince.Store(since)
}

func (o *observer) count(a *sessionActor, status messages.Status, inbox int) {
	if inbox != o.inbox {
		a.node.config.Metrics.InboxMessages.Add(float64(inbox - o.inbox))
	}
	if status != o.status {
		a.countStatus(o.status, -1)
		a.countStatus(status, 1)
	}
	o.status, o.inbox = status, inbox
}

func (a *sessionActor) countStatus(status messages.Status, delta int) {
	if status != "" {
		a.node.config.Metrics.Sessions.WithLabelValues(string(status)).Add(float64(delta))
	}
}

func (o *observer) synced(a *sessionActor, b *batch) {
	for _, event := range b.events {
		a.countEvent(event, b.summary.Model)
	}
	o.announce(a, b.summary)
}

func (o *observer) announce(a *sessionActor, summary messages.Session) {
	fields := feedFieldsOf(&summary)
	if fields != o.announced {
		a.node.announce(a.key().Tenant, summary)
	}
	if fields.questions != o.announced.questions && summary.RootID != "" {
		event := messages.NewEvent(0, summary.UpdatedAt, &messages.SubagentQuestions{SessionID: summary.ID, Questions: summary.Questions})
		record := must(event.Record())
		for _, ancestor := range a.machine.Settings.Ancestors {
			a.node.Router.Publish(a.key().Sibling(ancestor), record)
		}
	}
	o.announced = fields
}

func (a *sessionActor) countEvent(event messages.Event, model string) {
	m := a.node.config.Metrics
	switch data := event.Data.(type) {
	case *messages.InboxAdded:
		m.Messages.WithLabelValues(string(data.Source)).Inc()
	case *messages.StepRetried:
		m.ModelRetries.WithLabelValues(model).Inc()
	case *messages.ToolResult:
		m.ToolCalls.WithLabelValues(cmp.Or(string(data.Code), "ok")).Inc()
	case *messages.WebhookSettled:
		if data.Expired {
			m.WebhookDeliveries.WithLabelValues(data.Webhook, "expired").Inc()
			a.node.config.Log.Warn().Str("webhook", data.Webhook).Str("session", a.key().ID).Uint64("seq", data.Seq).Msg("gave up on delivering an event")
		}
	case *messages.CommandDone:
		m.Commands.WithLabelValues(string(data.Kind)).Inc()
	case *messages.CompactionEnded:
		outcome := "ok"
		if data.Error != nil {
			outcome = "error"
		}
		m.Compactions.WithLabelValues(outcome).Inc()
	case *messages.TurnEnded:
		m.Turns.WithLabelValues(string(data.Reason)).Inc()
		line := a.node.config.Log.Debug()
		if data.Error != nil {
			line = a.node.config.Log.Warn().Str("kind", string(data.Error.Kind))
		}
		line.Str("tenant", a.key().Tenant).Str("session", a.key().ID).Int("turn", data.Turn).
			Str("reason", string(data.Reason)).Msg("a turn ended")
	default:
		// Other events are neither counted nor logged.
	}
}
