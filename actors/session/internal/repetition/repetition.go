// Package repetition stops a model that keeps making the same call and getting the
// same result. The model is warned first, and if it goes on its turn ends.
package repetition

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

const (
	warnAt = 3
	endAt  = 10
	// remembered bounds the state, and so the length of a cycle of calls that is noticed.
	remembered = 32

	warning = "You have now called %.80q %d times with the same arguments, and got the same result each time. " +
		"Do something else, or end your turn. If you repeat it up to %d times, the turn is ended for you."
)

// Feature is what the open turn has called lately. Anything new starts the counts
// again, so a model may run one check many times between different edits.
type Feature struct {
	feature.Base
	// Open holds the calls that have no result yet, by their id.
	Open map[string]Exchange `json:",omitempty"`
	// Seen holds those that have one, oldest first.
	Seen []Exchange `json:",omitempty"`
	// WarningDue names the tool that the model is to be warned about.
	WarningDue string `json:",omitempty"`
}

// Exchange is a call and, once it has one, its result.
type Exchange struct {
	Tool   string
	Digest string
	// Steps counts the steps that had this exchange, and Counted says that the latest is among them.
	Steps   int  `json:",omitzero"`
	Counted bool `json:",omitzero"`
}

//revive:disable:exported The methods are described on feature.Feature.

func (f *Feature) Apply(event messages.Event, _ *messages.SessionCreated) {
	switch data := event.Data.(type) {
	case *messages.TurnEnded:
		*f = Feature{}
	case *messages.UserMessage:
		if isNote := data.Source == messages.FromNotice && data.Sender == ""; !isNote {
			f.Seen = nil
		}
		f.WarningDue = ""
	case *messages.AssistantMessage:
		for i := range f.Seen {
			f.Seen[i].Counted = false
		}
	case *messages.ToolCalled:
		if f.Open == nil {
			f.Open = map[string]Exchange{}
		}
		f.Open[data.CallID] = Exchange{Tool: data.Name, Digest: digest(data.Name, normalise(data.Arguments))}
	case *messages.ToolResult:
		exchange := f.Open[data.CallID]
		delete(f.Open, data.CallID)
		if len(f.Open) == 0 {
			f.Open = nil
		}
		parts := []string{exchange.Digest, string(data.Code), messages.TextOf(data.Content)}
		for _, ref := range messages.Citations(data.Content) {
			parts = append(parts, ref.AttachmentID)
		}
		exchange.Digest = digest(parts...)
		f.count(exchange)
	default:
	}
}

// count takes equal calls of one step for one, since the model made them before it saw any result.
func (f *Feature) count(exchange Exchange) {
	i := slices.IndexFunc(f.Seen, func(seen Exchange) bool { return seen.Digest == exchange.Digest })
	switch {
	case i < 0:
		for i := range f.Seen {
			f.Seen[i].Steps = 1
		}
		exchange.Steps, exchange.Counted = 1, true
		f.Seen, f.WarningDue = append(f.Seen[max(len(f.Seen)+1-remembered, 0):], exchange), ""
	case !f.Seen[i].Counted:
		f.Seen[i].Counted = true
		f.Seen[i].Steps++
		if f.Seen[i].Steps == warnAt {
			f.WarningDue = exchange.Tool
		}
	}
}

func (f *Feature) BetweenSteps(s *feature.Session) {
	if f.WarningDue != "" {
		s.Note(fmt.Sprintf(warning, f.WarningDue, warnAt, endAt))
	}
}

func (f *Feature) CheckStep() *messages.Failure {
	for _, seen := range f.Seen {
		if seen.Steps >= endAt {
			return &messages.Failure{
				Kind:    messages.FailureRepetition,
				Message: fmt.Sprintf("the model called %.80q %d times with the same arguments and the same result", seen.Tool, endAt),
			}
		}
	}
	return nil
}

// normalise makes spacing and the order of keys count for nothing.
func normalise(arguments string) string {
	value := jsontext.Value(arguments)
	if value.Format(jsontext.ReorderRawObjects(true)) != nil {
		return arguments
	}
	return string(value)
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		if !utf8.ValidString(part) {
			// This is how the log has it, so that a replay gives the same digest.
			part = string([]rune(part))
		}
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}
