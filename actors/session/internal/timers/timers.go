// Package timers sends a session a message at a later time, once or by a cron expression.
// A firing and its message are one commit, so each takes effect once.
package timers

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
)

const (
	maxTimers = 100
	// maxText bounds the text of all a session's timers, which every snapshot holds.
	maxText  = 4 << 20
	maxYears = 100
)

// Feature is a session's timers.
type Feature struct {
	feature.Base
	// Timers are in the order in which they were set.
	Timers []Timer `json:",omitempty"`
	// Launched says that a fresh timer started this session, and that its message has arrived.
	Launched bool `json:",omitzero"`
}

// Timer is a timer with its content, and what is known of its last firing.
type Timer struct {
	messages.TimerSet
	LastMessageID string `json:",omitempty"`
	// Launching says that the mail to LastSessionID has not settled.
	Launching bool `json:",omitzero"`
}

//revive:disable:exported The methods are described on feature.Feature.

func (f *Feature) Apply(event messages.Event, _ *messages.SessionCreated) {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		// A fork that kept its source's timers would do each job twice.
		*f = Feature{}
	case *messages.TimerSet:
		// Only callers read the metadata, so snapshots do without it.
		f.Timers = append(f.Timers, Timer{TimerSet: messages.TimerSet{Timer: data.Timer, Content: data.Content}})
	case *messages.TimerRemoved:
		f.drop(data.TimerID)
	case *messages.TimerFired:
		f.applyFired(data)
	case *messages.MailSettled:
		for i := range f.Timers {
			if f.Timers[i].LastSessionID == data.To {
				f.Timers[i].Launching = false
			}
		}
	case *messages.MailReceived:
		f.Launched = f.Launched || data.Kind == messages.MailLaunch
	default:
	}
}

func (f *Feature) applyFired(fired *messages.TimerFired) {
	if fired.NextAt.IsZero() {
		f.drop(fired.TimerID)
		return
	}
	timer := f.find(fired.TimerID)
	timer.NextAt = fired.NextAt
	if !fired.Skipped {
		timer.LastMessageID, timer.LastSessionID, timer.Launching = fired.MessageID, fired.SessionID, timer.Fresh
	}
}

func (f *Feature) find(id string) *Timer {
	if i := slices.IndexFunc(f.Timers, func(timer Timer) bool { return timer.TimerID == id }); i >= 0 {
		return &f.Timers[i]
	}
	return nil
}

func (f *Feature) drop(id string) {
	f.Timers = slices.DeleteFunc(f.Timers, func(timer Timer) bool { return timer.TimerID == id })
	if len(f.Timers) == 0 {
		f.Timers = nil
	}
}

func (f *Feature) Describe(view *messages.Session) {
	for i := range f.Timers {
		view.Timers = append(view.Timers, f.Timers[i].Timer)
	}
}

func (f *Feature) Handle(s *feature.Session, request messages.Request) *messages.Reply {
	switch request := request.(type) {
	case *messages.Reserve:
		if request.For == messages.ForTimer {
			return &messages.Reply{Refusal: f.reserve(s, request)}
		}
	case *messages.SetTimer:
		timer, refusal := f.setForCaller(s, request)
		return &messages.Reply{Value: timer, Refusal: refusal}
	case *messages.RemoveTimer:
		if f.find(request.TimerID) == nil {
			return &messages.Reply{Refusal: messages.Errorf(messages.TimerNotFound, "this session has no timer %.80q; it may have fired", request.TimerID)}
		}
		s.Emit(&messages.TimerRemoved{TimerID: request.TimerID})
		return &messages.Reply{}
	case *messages.Mail:
		if request.Kind == messages.MailLaunch {
			f.receiveLaunch(s, request)
			return &messages.Reply{}
		}
	}
	return nil
}

func (f *Feature) reserve(s *feature.Session, request *messages.Reserve) *messages.Error {
	if request.OnlyFiles {
		return f.checkRoom(nil)
	}
	return cmp.Or(f.checkRoom(nil), settings.CheckTakesImages(s.Settings, s.Offer))
}

func (f *Feature) checkRoom(content []messages.Block) *messages.Error {
	if len(f.Timers) >= maxTimers {
		return messages.Errorf(messages.RequestConflict, "this session has %d timers, which is the limit; remove one first", maxTimers)
	}
	size := blocks.TextBytes(content)
	for i := range f.Timers {
		size += blocks.TextBytes(f.Timers[i].Content)
	}
	if size > maxText {
		return messages.Errorf(messages.RequestTooLarge, "this session's timers would hold over %d MiB of text; shorten this one, or remove another", maxText>>20)
	}
	return nil
}

func (f *Feature) setForCaller(s *feature.Session, request *messages.SetTimer) (messages.Timer, *messages.Error) {
	timer := messages.Timer{NextAt: request.At, Cron: request.Cron, Timezone: request.Timezone, Fresh: request.Fresh}
	switch {
	case request.At.IsZero() == (request.Cron == ""):
		return timer, messages.Invalid(`a timer takes either "at", a time such as "2030-01-02T09:00:00Z", or "cron"`)
	case request.Cron == "" && request.Timezone != "":
		return timer, messages.Invalid(`"timezone" goes only with "cron"; the time in "at" has its own offset`)
	case request.Cron != "":
		times, err := parseSchedule(request.Cron, request.Timezone)
		if err != nil {
			return timer, messages.Invalid("%v", err)
		}
		timer.NextAt = times.next(s.Now)
		if timer.NextAt.IsZero() {
			return timer, messages.Invalid("the cron expression %q matches no date", request.Cron)
		}
	}
	metadata, refusal := settings.CheckMetadata(request.Metadata)
	if refusal != nil {
		return timer, refusal
	}
	return f.set(s, timer, request.Content, metadata)
}

// set completes a timer and logs it. One whose time has passed is due now.
func (f *Feature) set(s *feature.Session, timer messages.Timer, content []messages.Block, metadata json.RawMessage) (messages.Timer, *messages.Error) {
	if refusal := cmp.Or(s.Inbox.CheckContent(content), s.CheckImages(content), f.checkRoom(content)); refusal != nil {
		return timer, refusal
	}
	if timer.NextAt.After(s.Now.AddDate(maxYears, 0, 0)) {
		return timer, messages.Invalid("a timer can be at most %d years ahead", maxYears)
	}
	if timer.NextAt.Before(s.Now) {
		timer.NextAt = s.Now
	}
	// The store's index of wake times keeps microseconds.
	timer.NextAt = timer.NextAt.UTC().Truncate(time.Microsecond)
	timer.TimerID, timer.Label = s.Inbox.Log.NextID(messages.TimerItem), blocks.Headline(messages.TextOf(content))
	s.Emit(&messages.TimerSet{Timer: timer, Content: content, Metadata: metadata})
	return timer, nil
}
