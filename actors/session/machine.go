package session

import (
	"time"

	"troupe/actors/session/limits"
	"troupe/messages"
	"troupe/registry"
)

// Limits bound a session.
type Limits = limits.Limits

// Env is everything outside the session that a decision may depend on.
type Env struct {
	Now    time.Time
	Offer  *registry.Offer
	Limits *Limits
	// Agents is asked when a turn or a child begins, and only by a session that has an agent.
	Agents Agents
	// Jitter, in [0, 1), spreads retries.
	Jitter float64
	// Draining starts no model call and no tool: the next machine will.
	Draining bool
	// Draft returns what a model call has streamed so far. It is asked only of a
	// call that the same decision stops.
	Draft func(Job) []messages.Block
	// Bill, unless nil, is asked of such a call too. It returns what the provider has reported
	// and sent, and false for a call that was not sent or was refused. The session counts the call from then on.
	Bill func(Job) (_ messages.ModelReply, billed bool)
	// Quota is nil if there is none.
	Quota Quota
	// Tracer is nil while tracing is off. Caller is the span of the request's caller, if it has one.
	Tracer Tracer
	Caller messages.TraceContext
}

// Machine is a live session. It is not safe for concurrent use.
type Machine struct {
	State
	tenant  string
	lastJob Job

	line       line
	step       *step
	compaction *compaction
	tools      toolRuns
	commands   commandRuns
	posts      posts
}

// New returns a machine for a state. Its first input must be [Machine.Resume].
func New(tenant string, state State) *Machine { return &Machine{State: state, tenant: tenant} }

// Quiet reports whether the machine holds nothing that its state does not.
func (m *Machine) Quiet() bool {
	// A step that waits can begin anew, unless it is in the middle of a diagnosis.
	stepQuiet := m.step == nil || m.Turn.Wait != nil && !m.step.diagnosis.Begun()
	return len(m.line)+len(m.tools.running)+len(m.commands)+len(m.posts) == 0 && stepQuiet && m.compaction == nil
}

// Resume takes up the work that the log shows as unfinished.
func (m *Machine) Resume(env Env) Outcome {
	d := m.newDecision(env)
	d.closeInterrupted()
	d.resumeTurn()
	m.posts.resume(d)
	return d.conclude()
}

// Request decides on a caller's request. Every request but a withdrawal gets one
// reply, in this outcome or a later one.
func (m *Machine) Request(env Env, ticket messages.Ticket, request messages.Request) Outcome {
	d := m.newDecision(env)
	d.setCause(env.Caller)
	switch request := request.(type) {
	case *messages.Reserve:
		d.reply(ticket, nil, m.line.reserve(d, ticket, request))
	case *messages.Withdraw:
		m.line.withdraw(d, ticket)
	case *messages.Prompt, *messages.RunCommand, *messages.Rewind:
		m.line.join(d, ticket, request)
	default:
		d.perform(ticket, request)
	}
	return d.conclude()
}

// Result decides on what a driver brings back.
func (m *Machine) Result(env Env, job Job, result Result) Outcome {
	d := m.newDecision(env)
	switch result := result.(type) {
	case ToolFinished:
		m.tools.finished(d, job, result)
	case HandlerFinished:
		m.commands.finished(d, job, result)
	case MailDelivered:
		m.posts.delivered(d, job, result)
	default:
		if m.step != nil && m.step.job == job {
			m.step.result(d, result)
		} else if m.compaction != nil && m.compaction.job == job {
			m.compaction.result(d, result)
		}
	}
	return d.conclude()
}
