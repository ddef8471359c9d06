package actors

import (
	"cmp"
	"sync"

	"troupe/messages"
)

// observer shows a session to metrics, the log and its tenant's feed.
type observer struct {
	// status and inbox are what the gauges count for this session.
	status messages.Status
	inbox  int
	shown  face
}

// face is the part of a session whose changes the feed carries.
type face struct {
	status       messages.Status
	title, model string
	goal         *messages.Goal
	plan         messages.Plan
	children     int
	questions    questionSet
}

// questionSet tells lists of open questions apart: ids only ever come at the end.
type questionSet struct {
	count int
	last  string
}

func faceOf(s *messages.Session) face {
	f := face{status: s.Status, title: s.Title, model: s.Model, goal: s.Goal, plan: s.Plan, children: s.Children}
	if n := len(s.Questions); n > 0 {
		f.questions = questionSet{n, s.Questions[n-1].QuestionID}
	}
	return f
}

func (o *observer) start(a *sessionActor) {
	a.dir.Metrics.SessionsLive.Inc()
	summary := a.machine.Summary()
	*o = observer{shown: faceOf(&summary)}
	if a.dir.Supervisor.Crashed(a.key()) {
		// The last commit may have been written, and never shown.
		o.shown = face{}
		o.show(a, summary)
	}
}

func (o *observer) stop(a *sessionActor) {
	a.dir.Metrics.SessionsLive.Dec()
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
		a.dir.Metrics.InboxMessages.Add(float64(inbox - o.inbox))
	}
	if status != o.status {
		a.countStatus(o.status, -1)
		a.countStatus(status, 1)
	}
	o.status, o.inbox = status, inbox
}

func (a *sessionActor) countStatus(status messages.Status, delta int) {
	if status != "" {
		a.dir.Metrics.Sessions.WithLabelValues(string(status)).Add(float64(delta))
	}
	if status == messages.Running {
		a.dir.running.add(a.key().Tenant, delta)
	}
}

func (o *observer) synced(a *sessionActor, b *batch) {
	for _, event := range b.events {
		a.countEvent(event, b.summary.Model)
	}
	o.show(a, b.summary)
}

func (o *observer) show(a *sessionActor, summary messages.Session) {
	now := faceOf(&summary)
	if now != o.shown {
		a.dir.Hub.announce(a.key().Tenant, messages.ChangeStatus, summary)
	}
	if now.questions != o.shown.questions && summary.RootID != "" {
		event := messages.NewEvent(0, summary.UpdatedAt, &messages.SubagentQuestions{SessionID: summary.ID, Questions: summary.Questions})
		a.dir.Publish(a.key().Sibling(summary.RootID), must(event.Record()))
	}
	o.shown = now
}

func (a *sessionActor) countEvent(event messages.Event, model string) {
	m := a.dir.Metrics
	switch data := event.Data.(type) {
	case *messages.InboxAdded:
		m.Messages.WithLabelValues(string(data.Source)).Inc()
	case *messages.StepRetried:
		m.ModelRetries.WithLabelValues(model).Inc()
	case *messages.ToolResult:
		m.ToolCalls.WithLabelValues(cmp.Or(string(data.Code), "ok")).Inc()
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
		line := a.dir.Log.Debug()
		if data.Error != nil {
			line = a.dir.Log.Warn().Str("kind", string(data.Error.Kind))
		}
		line.Str("tenant", a.key().Tenant).Str("session", a.key().ID).Int("turn", data.Turn).
			Str("reason", string(data.Reason)).Msg("a turn ended")
	default:
		// Other events are neither counted nor logged.
	}
}

// tally counts by tenant.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(tenant string, delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[tenant] += delta
}

func (t *tally) of(tenant string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[tenant]
}
