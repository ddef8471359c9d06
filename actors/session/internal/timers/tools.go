package timers

import (
	"fmt"
	"strings"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
	"troupe/registry"
)

// Tools implements [feature.Feature]. A timer lets a model work when nobody is
// watching, so a session has these tools only if it asks for them.
func (*Feature) Tools() []*feature.Tool {
	return []*feature.Tool{
		feature.NewTool(feature.Tool{OptIn: true, ToolSpec: messages.ToolSpec{
			Name:        "set_timer",
			Description: "Have your note sent to you later, once. Give after or at. End your turn to wait. The result says what time it is now.",
		}}, (*Feature).setTool),
		feature.NewTool(feature.Tool{OptIn: true, ToolSpec: messages.ToolSpec{
			Name: "cancel_timer", Description: "Cancel a timer that you set.", ReadOnly: true,
		}}, (*Feature).cancelTool),
	}
}

type setArguments struct {
	After string `json:"after,omitempty" jsonschema:"A duration such as 90m or 36h"`
	At    string `json:"at,omitempty" jsonschema:"A time with its offset, such as 2030-01-02T09:00:00+01:00"`
	Note  string `json:"note" jsonschema:"What to do then"`
}

func (a setArguments) due(now time.Time) (time.Time, error) {
	if (a.After == "") == (a.At == "") {
		return now, fmt.Errorf("%w: give either after or at", registry.ErrArguments)
	}
	if a.After != "" {
		delay, err := time.ParseDuration(a.After)
		if err != nil || delay <= 0 {
			return now, fmt.Errorf("%w: after is %.40q; give hours, minutes or seconds, as in 36h or 1h30m", registry.ErrArguments, a.After)
		}
		return now.Add(delay), nil
	}
	// A model does not know the date, so a time in the past is a mistake.
	at, err := time.Parse(time.RFC3339, a.At)
	if err != nil || !at.After(now) {
		return now, fmt.Errorf("%w: at is %.40q; give a time later than the present, which is %s", registry.ErrArguments, a.At, format(now))
	}
	return at, nil
}

func (f *Feature) setTool(s *feature.Session, _ string, arguments setArguments) (string, error) {
	at, err := arguments.due(s.Now)
	if err != nil {
		return "", err
	}
	timer, refusal := f.set(s, messages.Timer{NextAt: at, ByModel: true}, blocks.Textf("%s", arguments.Note), nil)
	if refusal != nil {
		return "", refusal
	}
	return fmt.Sprintf("The timer %s is set for %s. The time is now %s.", timer.TimerID, format(timer.NextAt), format(s.Now)), nil
}

type cancelArguments struct {
	TimerID string `json:"timer_id"`
}

func (f *Feature) cancelTool(s *feature.Session, _ string, arguments cancelArguments) (string, error) {
	if timer := f.find(arguments.TimerID); timer == nil || !timer.ByModel {
		return "", fmt.Errorf("%.80q is not a timer that you set and that has yet to fire. You have %s", arguments.TimerID, list(f.modelsTimers()))
	}
	s.Emit(&messages.TimerRemoved{TimerID: arguments.TimerID})
	return fmt.Sprintf("The timer is cancelled. The time is now %s.", format(s.Now)), nil
}

// Sleeps implements [feature.Feature].
func (f *Feature) Sleeps() bool { return len(f.modelsTimers()) > 0 }

// OnCancel removes the model's timers when its tree is stopped, so that the work does not start again by itself.
func (f *Feature) OnCancel(s *feature.Session, descendants bool) {
	timers := f.modelsTimers()
	if !descendants || len(timers) == 0 {
		return
	}
	for _, timer := range timers {
		s.Emit(&messages.TimerRemoved{TimerID: timer.TimerID})
	}
	s.Note("The user stopped your work, which cancelled " + list(timers))
}

func (f *Feature) modelsTimers() (timers []messages.Timer) {
	for i := range f.Timers {
		if f.Timers[i].ByModel {
			timers = append(timers, f.Timers[i].Timer)
		}
	}
	return timers
}

func list(timers []messages.Timer) string {
	if len(timers) == 0 {
		return "no timers."
	}
	lines := []string{"these timers:"}
	for _, timer := range timers {
		lines = append(lines, fmt.Sprintf("%s at %s: %q", timer.TimerID, format(timer.NextAt), timer.Label))
	}
	return strings.Join(lines, "\n")
}

func format(at time.Time) string { return at.UTC().Format(time.RFC3339) }
