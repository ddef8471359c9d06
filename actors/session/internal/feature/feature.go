// Package feature is the seam between a session's kernel and its features, such
// as goals and subagents. The kernel calls a [Feature] at fixed points, and the
// feature acts through a [Session]. Neither sees more of the other than that.
//
// A feature is pure, as the kernel is. What it must remember, it emits as an event
// and folds in Apply, so that it is the same after a restart.
package feature

import (
	"time"

	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// Feature is a pointer to a struct that embeds [Base]. The exported fields of the
// struct are the feature's state, and go into the session's snapshot.
type Feature interface {
	// Apply folds the next event. It may give the session a default title.
	Apply(event messages.Event, settings *messages.SessionCreated)
	// Describe adds the feature's part of the session as callers see it.
	Describe(view *messages.Session)

	// Tools and Commands are asked for once, when the program starts.
	Tools() []*Tool
	Commands() []Command
	// Access says whether the session has one of the feature's tools now. A change in the list of tools
	// costs the session its provider's cache, so a tool that is of no use yet is listed, and refuses.
	Access(s *Session, tool *Tool) Access
	// SystemPrompt returns text to add to the system prompt, or "". A change of it costs the
	// session its provider's cache, so what comes and goes is an Instruction.
	SystemPrompt(s *Session) string
	// Instruction returns what the model must heed for now, if anything. It is part of the fold.
	Instruction(settings *messages.SessionCreated) Instruction
	// NeedsApproval reports whether a person must approve a call of any tool.
	NeedsApproval(tool *messages.ToolSpec) bool
	// Pins reports whether a compaction must leave an entry as it is.
	Pins(s *Session, entry *transcript.Entry) bool
	// WorksElsewhere reports whether the feature has work under way outside the
	// session, whose end will wake the session. The run lasts until then.
	WorksElsewhere() bool
	// Sleeps reports whether the model has put work off until a later time. That holds a goal, but no run.
	Sleeps() bool
	// WakeAt returns when the feature next has something to do unprompted, or the zero time.
	WakeAt() time.Time
	// CheckStep returns the failure with which the turn must end in place of its next step, or nil.
	CheckStep() *messages.Failure

	// Handle carries out a request that the kernel does not know. It returns nil
	// for a request that is not the feature's.
	Handle(s *Session, request messages.Request) *messages.Reply
	// BeforeTurn is called before each turn, and may be called again before the turn begins.
	BeforeTurn(s *Session)
	// OnDue is called once the time of WakeAt has come, even in a session that was cold.
	// It must leave WakeAt zero or later than the present.
	OnDue(s *Session)
	// BetweenSteps is called before each step, after each turn and on a fork.
	BetweenSteps(s *Session)
	// OnRequest may add to a step's request, which has no messages yet.
	OnRequest(s *Session, request *messages.ModelRequest)
	// BeforeTurnEnd is called when the model has answered with text, and may change the event that
	// ends the turn. If the feature gives the model a [Session.Note] and sets no Error, the turn goes on instead.
	BeforeTurnEnd(s *Session, text string, end *messages.TurnEnded)
	// OnTurnEnd is called after each turn. failure is nil unless the turn failed.
	OnTurnEnd(s *Session, failure *messages.Failure)
	// OnIdle is called when no turn is open and no message waits. If the feature
	// adds a message, a turn begins and the later features are not called.
	OnIdle(s *Session)
	// OnRunEnd is called when a run is about to end, and may change how it ends. If the
	// feature adds a message, the run goes on and the later features are not called.
	OnRunEnd(s *Session, end *messages.RunEnded)
	// OnRest is called, perhaps repeatedly, when no run is open and nothing works elsewhere.
	OnRest(s *Session)
	// OnCancel is called after a cancel has ended the turn, if one was open.
	OnCancel(s *Session, descendants bool)
	// OnUpdate is called after [Kernel.Update] has logged a change.
	OnUpdate(s *Session, change messages.Payload)
	// OnAncestors shows a child its ancestors as they are now, from the root down, so
	// that it can take up what it inherits. It is called before an idle child gets
	// work, and whenever an ancestor of a working child has changed.
	OnAncestors(s *Session, ancestors []messages.Session)
	// OnFork is called when a session begins, perhaps with another's history.
	OnFork(s *Session)
	// OnPost may add to mail, as it leaves, what is too large to log with it.
	OnPost(s *Session, mail *messages.Mail)
}

// Instruction is given to the model in the conversation, and not in the system prompt.
type Instruction = transcript.Instruction

// Base gives a feature a method that does nothing for each that it does not need.
type Base struct{}

//revive:disable:exported The methods are described on Feature.

func (Base) Apply(messages.Event, *messages.SessionCreated)      {}
func (Base) Describe(*messages.Session)                          {}
func (Base) Tools() []*Tool                                      { return nil }
func (Base) Commands() []Command                                 { return nil }
func (Base) Access(*Session, *Tool) Access                       { return IfAllowed }
func (Base) SystemPrompt(*Session) string                        { return "" }
func (Base) Instruction(*messages.SessionCreated) Instruction    { return Instruction{} }
func (Base) NeedsApproval(*messages.ToolSpec) bool               { return false }
func (Base) Pins(*Session, *transcript.Entry) bool               { return false }
func (Base) WorksElsewhere() bool                                { return false }
func (Base) Sleeps() bool                                        { return false }
func (Base) WakeAt() time.Time                                   { return time.Time{} }
func (Base) OnDue(*Session)                                      {}
func (Base) CheckStep() *messages.Failure                        { return nil }
func (Base) Handle(*Session, messages.Request) *messages.Reply   { return nil }
func (Base) BeforeTurn(*Session)                                 {}
func (Base) BetweenSteps(*Session)                               {}
func (Base) OnRequest(*Session, *messages.ModelRequest)          {}
func (Base) BeforeTurnEnd(*Session, string, *messages.TurnEnded) {}
func (Base) OnTurnEnd(*Session, *messages.Failure)               {}
func (Base) OnIdle(*Session)                                     {}
func (Base) OnRunEnd(*Session, *messages.RunEnded)               {}
func (Base) OnRest(*Session)                                     {}
func (Base) OnCancel(*Session, bool)                             {}
func (Base) OnUpdate(*Session, messages.Payload)                 {}
func (Base) OnAncestors(*Session, []messages.Session)            {}
func (Base) OnFork(*Session)                                     {}
func (Base) OnPost(*Session, *messages.Mail)                     {}
