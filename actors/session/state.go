package session

import (
	"cmp"
	"slices"
	"time"

	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/features"
	"troupe/actors/session/internal/inbox"
	"troupe/actors/session/internal/outbox"
	"troupe/actors/session/internal/settings"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// SnapshotVersion changes whenever the same events would fold to another
// encoding of [State]. A snapshot of any other version is ignored.
const SnapshotVersion = 15

// State is the fold of a session's events. Its JSON is the session's snapshot.
type State struct {
	Seq       uint64
	CreatedAt time.Time
	UpdatedAt time.Time
	Settings  messages.SessionCreated
	Usage     messages.Usage
	// FirstID is, in a fork, the id of the session in which its conversation began.
	FirstID string `json:",omitempty"`
	Marks   Marks

	Inbox      inbox.Inbox
	Transcript transcript.Transcript
	Outbox     outbox.Outbox   `json:",omitempty"`
	Webhooks   outbox.Webhooks `json:",omitempty"`
	// Last is the latest turn, and Turn its progress while it is open.
	Last       feature.Turn
	Turn       *openTurn                   `json:",omitzero"`
	Compaction *messages.CompactionStarted `json:",omitzero"`
	Questions  []messages.Question         `json:",omitempty"`
	// Run is the run so far, and LastRun the last that ended, without its text and output.
	Run     run               `json:",omitzero"`
	LastRun *messages.LastRun `json:",omitzero"`
	Trace   *runTrace         `json:",omitzero"`
	// Commands are the ids of those that are open.
	Commands []string `json:",omitempty"`
	Features features.Set
}

// Apply folds the next event into the state.
func (s *State) Apply(event messages.Event) {
	s.Seq = event.Seq
	if s.Webhooks.Apply(event) {
		// A delivery is no activity of the session's, and must not move it up a list.
		return
	}
	s.UpdatedAt = event.Time
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		s.FirstID = cmp.Or(s.FirstID, s.ID())
		// A fork keeps its source's conversation, but not its costs.
		s.CreatedAt, s.Usage = event.Time, messages.Usage{}
	case *messages.TurnStarted:
		start := event.Seq
		if data.Retry {
			// The messages of the turn that failed are this turn's too.
			start = s.Last.Start
		}
		s.Turn = &openTurn{FollowsFailure: s.Last.Reason == messages.EndError}
		s.Last = feature.Turn{Number: data.Turn, Open: true, Start: start, End: s.Last.End}
	case *messages.UsageAdded:
		s.Usage = s.Usage.Plus(data.Usage)
	case *messages.TurnEnded:
		s.Turn, s.Last.Open, s.Last.End, s.Last.Reason = nil, false, event.Seq, data.Reason
	case *messages.SessionRewound:
		// A fork must copy the rewind too, and the turn that failed is no longer there to retry.
		s.Last.End, s.Last.Reason = event.Seq, messages.EndAborted
	case *messages.UserMessage:
		settings.SetDefaultTitle(&s.Settings, data.Source, data.Content)
	case *messages.AssistantMessage:
		s.Transcript.Instruct(event.Seq, s.instructions())
		s.Usage = s.Usage.Plus(data.Usage)
	case *messages.CompactionStarted:
		s.Compaction = data
	case *messages.CompactionEnded:
		s.Compaction, s.Usage = nil, s.Usage.Plus(data.Usage)
	case *messages.QuestionAsked:
		s.Questions = append(s.Questions, messages.Question(*data))
	case *messages.QuestionClaimed:
		s.Questions[s.questionIndex(data.QuestionID)].ClaimedUntil = data.ClaimedUntil
	case *messages.QuestionAnswered:
		i := s.questionIndex(data.QuestionID)
		if data.Kind == messages.AskApproval && data.Approve != nil && *data.Approve {
			s.Turn.call(s.Questions[i].CallID).Stage = approved
		}
		s.Questions = slices.Delete(s.Questions, i, i+1)
	case *messages.CommandRun:
		s.Commands = append(s.Commands, data.CommandID)
	case *messages.CommandDone:
		s.Commands = slices.DeleteFunc(s.Commands, func(id string) bool { return id == data.CommandID })
	default:
	}
	s.ApplySettings(event)
	if s.Turn != nil {
		s.Turn.apply(event)
	}
	s.applyToRun(event)
	s.Marks.apply(event)
	s.applyToTrace(event)
	s.Inbox.Apply(event)
	s.Transcript.Apply(event)
	s.Outbox.Apply(event)
	for _, f := range s.Features.All() {
		f.Apply(event, &s.Settings)
	}
}

// instructions lists those that hold now.
func (s *State) instructions() (all []transcript.Instruction) {
	for _, f := range s.Features.All() {
		if instruction := f.Instruction(&s.Settings); instruction.Text != "" {
			all = append(all, instruction)
		}
	}
	return all
}

// ID returns the session's id.
func (s *State) ID() string { return s.Settings.SessionID }

// Status says what the session is doing.
func (s *State) Status() messages.Status {
	switch {
	case len(s.Questions) > 0:
		return messages.Waiting
	case s.Turn != nil || s.Compaction != nil:
		return messages.Running
	default:
		return messages.Idle
	}
}

// Unfinished reports whether the session has work that nothing else would wake it for.
func (s *State) Unfinished() bool {
	return s.Turn != nil && !s.Turn.onlyWaits() || s.Compaction != nil || len(s.Commands)+len(s.Outbox) > 0
}

// WorksElsewhere reports whether work that will wake the session is under way outside it.
func (s *State) WorksElsewhere() bool {
	return slices.ContainsFunc(s.Features.All(), feature.Feature.WorksElsewhere)
}

// Sleeps reports whether the model has put work off until a later time.
func (s *State) Sleeps() bool { return slices.ContainsFunc(s.Features.All(), feature.Feature.Sleeps) }

// WakeAt returns when the session next has something to do unprompted, or the zero
// time. Any request at or after that time has it done.
func (s *State) WakeAt() time.Time {
	first := feature.Earliest(s.firstDeadline(), s.webhooksWakeAt())
	if s.Waits() {
		first = feature.Earliest(first, s.Turn.Wait.Until)
	}
	for _, f := range s.Features.All() {
		first = feature.Earliest(first, f.WakeAt())
	}
	return first
}

// Waits reports whether the turn waits to call a model: for a time, an outage or a place.
func (s *State) Waits() bool { return s.Turn != nil && s.Turn.Wait != nil }

// Queued reports whether that wait is for a place.
func (s *State) Queued() bool { return s.Waits() && s.Turn.Wait.Queued }

// WaitsFor names the models of which the turn needs one to come back or to have a place, if it does.
func (s *State) WaitsFor() []string {
	if !s.Waits() {
		return nil
	}
	return s.Turn.Wait.Models
}

// Summary is the session as callers see it, without its inbox and without the text
// and output of its last run. It shares nothing that a later event changes.
func (s *State) Summary() messages.Session {
	view := settings.View(&s.Settings)
	view.Status, view.Seq, view.Usage, view.CreatedAt, view.UpdatedAt = s.Status(), s.Seq, s.Usage, s.CreatedAt, s.UpdatedAt
	view.InboxSize, view.Questions = s.Inbox.Len(), append(view.Questions, s.Questions...)
	view.Run, view.LastRun, view.SettingsSeqs, view.RewindSeq = s.Marks.Run, s.LastRun, s.Marks.settingsSeqs(), s.Marks.Rewind
	if s.Waits() && !s.Queued() {
		view.Retry = &s.Turn.Wait.RetryWait
	}
	for _, f := range s.Features.All() {
		f.Describe(&view)
	}
	return view
}

// View is the session as callers see it, with its inbox.
func (s *State) View() messages.Session {
	view := s.Summary()
	view.Inbox = append(view.Inbox, s.Inbox.Items()...)
	return view
}

func (s *State) questionIndex(id string) int {
	return slices.IndexFunc(s.Questions, func(q messages.Question) bool { return q.QuestionID == id })
}
