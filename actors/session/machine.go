package session

import (
	"fmt"
	"time"

	"troupe/messages"
	"troupe/registry"
)

// Env is everything outside the session that a decision may depend on.
type Env struct {
	Now    time.Time
	Offer  *registry.Offer
	Limits *Limits
	// Jitter, in [0, 1), spreads retries.
	Jitter float64
	// Draining starts no model call and no tool: the next machine will.
	Draining bool
	// Draft returns what a model call has streamed so far. It is asked only of a
	// call that the same decision stops.
	Draft func(Job) []messages.Block
}

// Machine is a live session. It is not safe for concurrent use.
type Machine struct {
	State
	tenant  string
	lastJob Job

	line       []place
	step       *step
	summariser *summariser
	// tools holds the call id of each outside tool that runs, and backlog the
	// calls that wait for one of those slots.
	tools    map[Job]string
	backlog  []Call
	handlers []handler
	// posts holds the receiver of each piece of mail under way.
	posts map[Job]string
}

// New returns a machine for a state. Its first input must be [Machine.Resume].
func New(tenant string, state State) *Machine { return &Machine{State: state, tenant: tenant} }

// Quiet reports whether the machine holds nothing that its state does not.
func (m *Machine) Quiet() bool {
	return len(m.line)+len(m.tools)+len(m.handlers)+len(m.posts) == 0 && m.step == nil && m.summariser == nil
}

// Resume takes up the work that the log shows as unfinished.
func (m *Machine) Resume(env Env) Outcome {
	return m.decide(env, func(d *decision) {
		d.closeInterrupted()
		d.resumeTurn()
		d.resumeMail()
	})
}

// Request decides on a caller's request. Every request but a withdrawal gets one
// reply, in this outcome or a later one.
func (m *Machine) Request(env Env, ticket messages.Ticket, request messages.Request) Outcome {
	return m.decide(env, func(d *decision) {
		switch request := request.(type) {
		case *messages.Reserve:
			d.reply(ticket, nil, d.reserve(ticket, request))
		case *messages.Withdraw:
			d.withdraw(ticket)
		case *messages.Prompt, *messages.RunCommand:
			d.join(ticket, request)
		default:
			d.perform(ticket, request)
		}
	})
}

// Result decides on what a driver brings back.
func (m *Machine) Result(env Env, job Job, result Result) Outcome {
	return m.decide(env, func(d *decision) {
		switch result := result.(type) {
		case ToolFinished:
			d.toolFinished(job, result)
		case HandlerFinished:
			d.handlerFinished(job, result)
		case MailDelivered:
			d.mailDelivered(job, result)
		default:
			if d.step != nil && d.step.job == job {
				d.stepResult(result)
			} else if d.summariser != nil && d.summariser.job == job {
				d.summaryResult(result)
			}
		}
	})
}

// decision is one input's pass through the machine.
type decision struct {
	*Machine
	Env
	out Outcome
}

func (m *Machine) decide(env Env, input func(*decision)) Outcome {
	d := &decision{Machine: m, Env: env}
	input(d)
	d.advance()
	for d.serveLine() {
		d.advance()
	}
	return d.out
}

// perform carries out a request whose time has come.
func (d *decision) perform(ticket messages.Ticket, request messages.Request) {
	var (
		value   any
		refusal *messages.Error
	)
	switch request := request.(type) {
	case *messages.RunCommand:
		d.runCommand(ticket, request)
		return
	case *messages.Prompt:
		value, refusal = d.prompt(request)
	case *messages.Edit:
		value, refusal = d.edit(request)
	case *messages.Remove:
		refusal = d.remove(request.MessageID)
	case *messages.Cancel:
		value = d.cancelByCaller(request)
	case *messages.Update:
		value, refusal = d.update(request)
	case *messages.Respond:
		value, refusal = d.respond(request)
	case *messages.StartChild:
		value, refusal = d.startChildForCaller(request)
	case *messages.DeleteChild:
		value = d.deleteChild(request.ChildID)
	case *messages.Mail:
		refusal = d.receive(request)
	case *messages.Inspect:
		value = d.View()
	default:
		panic(fmt.Sprintf("session: no rule for %T", request))
	}
	d.reply(ticket, value, refusal)
}

func (d *decision) reply(ticket messages.Ticket, value any, refusal *messages.Error) {
	if refusal != nil {
		value = nil
	}
	d.out.Replies = append(d.out.Replies, Reply{Ticket: ticket, Value: value, Refusal: refusal})
}

// emit is the only way in which a decision changes the state.
func (d *decision) emit(data messages.Payload) {
	event := messages.NewEvent(d.Seq+1, d.Now, data)
	d.Apply(event)
	d.out.Events = append(d.out.Events, event)
}

// nextID names the item that the next event introduces.
func (d *decision) nextID(kind string) string { return messages.ItemID(d.ID(), kind, d.Seq+1) }

func (d *decision) newJob() Job {
	d.lastJob++
	return d.lastJob
}

func (d *decision) effect(effect Effect) { d.out.Effects = append(d.out.Effects, effect) }

func (d *decision) key() messages.Key { return messages.Key{Tenant: d.tenant, ID: d.ID()} }

// put adds to a map that may be nil, so that an idle session holds no empty maps.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
