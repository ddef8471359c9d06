package session

import (
	"cmp"
	"fmt"
	"slices"

	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/inbox"
	"troupe/actors/session/internal/settings"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// decision is one input's pass through the machine. Its exported methods are
// those of [feature.Kernel] and [inbox.Log].
type decision struct {
	*Machine
	Env
	out Outcome
	// session is the decision as features see it.
	session feature.Session
}

func (m *Machine) newDecision(env Env) *decision {
	d := &decision{Machine: m, Env: env}
	d.session = feature.Session{
		Kernel: d, Inbox: inbox.Writer{Inbox: &m.Inbox, Log: d, Limits: env.Limits, Now: env.Now},
		Settings: &m.Settings, Turn: &m.Last, Transcript: &m.Transcript, Limits: env.Limits, Offer: env.Offer, Agents: env.Agents, Now: env.Now,
	}
	return d
}

// conclude does everything that the session can do without a further input.
func (d *decision) conclude() Outcome {
	d.advanceWebhooks()
	for {
		if !d.progress() && !d.line.serve(d) {
			d.queueForWebhooks()
			return d.out
		}
	}
}

// perform carries out a request whose time has come.
func (d *decision) perform(ticket messages.Ticket, request messages.Request) {
	var (
		value   any
		refusal *messages.Error
	)
	switch request := request.(type) {
	case *messages.RunCommand:
		d.commands.run(d, ticket, request)
		return
	case *messages.Prompt:
		value, refusal = d.prompt(request)
	case *messages.Rewind:
		value, refusal = d.rewind(request)
	case *messages.Edit:
		value, refusal = d.session.Inbox.Edit(request)
	case *messages.Remove:
		refusal = d.session.Inbox.Remove(request.MessageID)
	case *messages.Cancel:
		cancelled := messages.Cancelled{Removed: []messages.InboxItem{}}
		if request.ClearInbox {
			cancelled.Removed = append(cancelled.Removed, d.session.Inbox.Clear()...)
		}
		d.Cancel(request.Descendants)
		value = cancelled
	case *messages.Update:
		refusal = d.updateForCaller(request)
		value = d.View()
	case *messages.Retry:
		refusal = d.retry(request)
		value = d.Summary()
	case *messages.Respond:
		value, refusal = respond(d, request)
	case *messages.Claim:
		value, refusal = claim(d, request)
	case *messages.NextDelivery:
		value = d.nextDelivery(request)
	case *messages.Inspect:
		value = d.View()
	default:
		value, refusal = d.askFeatures(request)
	}
	d.reply(ticket, value, refusal)
}

func (d *decision) askFeatures(request messages.Request) (any, *messages.Error) {
	for _, f := range d.Features.All() {
		if reply := f.Handle(&d.session, request); reply != nil {
			return reply.Value, reply.Refusal
		}
	}
	panic(fmt.Sprintf("session: no rule for %T", request))
}

func (d *decision) prompt(request *messages.Prompt) (messages.Accepted, *messages.Error) {
	item, refusal := d.admitPrompt(request)
	if refusal != nil {
		return messages.Accepted{}, refusal
	}
	return d.accept(request.Mode, item), nil
}

// admitPrompt checks a caller's message, and emits nothing.
func (d *decision) admitPrompt(request *messages.Prompt) (messages.InboxItem, *messages.Error) {
	schema, refusal := settings.CheckOutputSchema(request.OutputSchema)
	data, badData := settings.CheckObject("the message's clientData", request.ClientData)
	refusal = cmp.Or(refusal, badData)
	if refusal == nil {
		refusal = d.admitMessage(request.Content)
	}
	return messages.InboxItem{RPCID: request.RPCID, Source: messages.FromUser, Content: request.Content, OutputSchema: schema, ClientData: data}, refusal
}

func (d *decision) accept(mode messages.Mode, item messages.InboxItem) messages.Accepted {
	item = d.session.Inbox.Add(mode, item)
	return messages.Accepted{MessageID: item.MessageID, Seq: d.Seq, Placement: item.Placement}
}

func (d *decision) updateForCaller(request *messages.Update) *messages.Error {
	if seq := slices.Max(d.Marks.settingsSeqs()); request.IfSettingsSeq != 0 && request.IfSettingsSeq != seq {
		return messages.Errorf(messages.RequestConflict, "the session's settings were last changed by event %d; read them again", seq)
	}
	update, refusal := settings.CheckUpdate(&d.Settings, request, d.Offer)
	model := request.Model
	if refusal == nil && request.Definition != nil {
		update.Agent, refusal = settings.InlineAgent(*request.Definition, d.Settings.Agent, d.Offer, d.session.Agents)
		if model == nil && request.Definition.Model != "" {
			model = &request.Definition.Model
		}
	}
	if refusal == nil && model != nil {
		update.Model, update.FollowsParent = model, new(false)
		refusal = d.session.CheckModel(*model)
	}
	if refusal == nil {
		d.Update(update)
	}
	return refusal
}

func (d *decision) Update(change messages.Payload) {
	d.Emit(change)
	if d.step != nil && d.step.own != d.Settings.Model {
		// The new model need not wait for news of the old one, nor for a summary that the old one needed.
		if d.step.checking {
			d.effect(Stop{d.step.job})
			d.step = nil
		}
		if d.compaction != nil && d.Compaction.Trigger != transcript.ByCommand {
			d.compaction.abort(d, "the model was changed")
		}
	}
	for _, f := range d.Features.All() {
		f.OnUpdate(&d.session, change)
	}
}

func (d *decision) reply(ticket messages.Ticket, value any, refusal *messages.Error) {
	if refusal != nil {
		value = nil
	}
	d.out.Replies = append(d.out.Replies, Reply{Ticket: ticket, Value: value, Refusal: refusal})
}

// Emit is the only way in which a decision changes the state.
func (d *decision) Emit(data messages.Payload) {
	event := messages.NewEvent(d.NextSeq(), d.Now, data)
	d.endSpan(event)
	d.Apply(event)
	d.out.Events = append(d.out.Events, event)
}

func (d *decision) NextSeq() uint64 { return d.Seq + 1 }

func (d *decision) NextID(kind string) string { return messages.ItemID(d.ID(), kind, d.NextSeq()) }

func (d *decision) Issued(id, kind string) bool {
	session, seq, ok := messages.ParseItemID(id, kind)
	return ok && session == d.ID() && seq <= d.Seq
}

func (d *decision) TurnNumber() int { return d.Last.Number }

func (d *decision) newJob() Job {
	d.lastJob++
	return d.lastJob
}

func (d *decision) effect(effect Effect) { d.out.Effects = append(d.out.Effects, effect) }

func (d *decision) key() messages.Key { return messages.Key{Tenant: d.tenant, ID: d.ID()} }
