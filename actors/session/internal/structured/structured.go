// Package structured holds the model's last text to an output schema, which is a
// prompt's or else the agent's, and makes a value of it.
package structured

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/internal/toolschema"
	"troupe/messages"
)

const (
	// maxCorrections is how often the model may mend its answer in one turn.
	maxCorrections = 2
	maxReason      = 1000

	instruction = "Your final answer must be one JSON value that fits this schema, with no other text:\n"
)

// Feature is what a session knows of the value that it owes.
type Feature struct {
	feature.Base
	// Schema is a prompt's. It holds for the rest of the prompt's run, but a new request that
	// follows once it is Settled, by a value or by a turn that failed, is not bound by it.
	Schema  json.RawMessage `json:",omitzero"`
	Settled bool            `json:",omitzero"`
	// Unmet is the Schema of the last run if that gave no value. A retry takes it up again.
	Unmet json.RawMessage `json:",omitzero"`
	// Rejections counts the open turn's texts that did not fit.
	Rejections int `json:",omitzero"`
	// Value is the last turn's, until its run ends.
	Value json.RawMessage `json:",omitzero"`
}

//revive:disable:exported The methods are described on feature.Feature.

func (f *Feature) Apply(event messages.Event, _ *messages.SessionCreated) {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		*f = Feature{}
	case *messages.TurnStarted:
		if data.Retry && f.Schema == nil {
			f.Schema = f.Unmet
		}
		f.Settled = f.Settled && !data.Retry
		f.Unmet, f.Rejections, f.Value = nil, 0, nil
	case *messages.UserMessage:
		isNews := data.Source == messages.FromNotice || data.Source == messages.FromReport
		if data.OutputSchema != nil || f.Settled && !isNews {
			f.Schema, f.Settled, f.Rejections = data.OutputSchema, false, 0
		}
	case *messages.OutputRejected:
		f.Rejections++
	case *messages.TurnEnded:
		f.Value, f.Rejections = data.Output, 0
		f.Settled = f.Schema != nil && (data.Output != nil || data.Reason != messages.EndCompleted)
	case *messages.RunEnded:
		unmet := f.Schema
		*f = Feature{}
		if data.Output == nil {
			f.Unmet = unmet
		}
	default:
	}
}

func (f *Feature) schema(s *feature.Session) json.RawMessage {
	if f.Schema == nil {
		return agentSchema(s.Settings)
	}
	return f.Schema
}

func agentSchema(settings *messages.SessionCreated) json.RawMessage {
	if settings.Agent == nil {
		return nil
	}
	return settings.Agent.OutputSchema
}

// SystemPrompt has the agent's schema even where the provider enforces it, since not all show it to the model.
func (*Feature) SystemPrompt(s *feature.Session) string {
	if schema := agentSchema(s.Settings); schema != nil {
		return instruction + string(schema)
	}
	return ""
}

// Instruction has a prompt's schema.
func (f *Feature) Instruction(settings *messages.SessionCreated) feature.Instruction {
	switch {
	case f.Schema == nil:
		return feature.Instruction{}
	case agentSchema(settings) != nil:
		return feature.Instruction{
			Text:  "For now, the schema in the system prompt does not apply. " + instruction + string(f.Schema),
			Ended: "Your final answer must fit the schema in the system prompt again.",
		}
	default:
		return feature.Instruction{Text: instruction + string(f.Schema), Ended: "Your answers need no longer be JSON that fits that schema."}
	}
}

func (f *Feature) OnRequest(s *feature.Session, request *messages.ModelRequest) {
	request.OutputSchema, request.OutputDue = f.schema(s), f.Rejections > 0
}

// BeforeTurnEnd lets a turn end with any text while children work, since that is not the run's last.
func (f *Feature) BeforeTurnEnd(s *feature.Session, text string, end *messages.TurnEnded) {
	schema := f.schema(s)
	if schema == nil || s.WorksElsewhere() {
		return
	}
	value, err := valueOf(text, schema, s.Limits.MaxTextBytes)
	if err == nil {
		end.Output = value
		return
	}
	reason := blocks.Shorten(err.Error(), maxReason)
	s.Emit(&messages.OutputRejected{Turn: end.Turn, Reason: reason})
	// The last reason is noted too, for the model to answer if a caller retries the turn.
	s.Note("Your answer was not accepted, because it must be only a JSON value that fits the schema: " + reason)
	if f.Rejections > maxCorrections {
		end.Reason, end.Error = messages.EndError, &messages.Failure{
			Kind: messages.FailureInvalidOutput, Message: fmt.Sprintf("the model's answer did not fit the output schema in %d tries: %s", f.Rejections, reason),
		}
	}
}

// OnRunEnd asks for the value if the last turn ended while work went on elsewhere, and no news of that work began another.
func (f *Feature) OnRunEnd(s *feature.Session, end *messages.RunEnded) {
	switch {
	case end.Reason != messages.EndCompleted:
	case f.Value != nil:
		end.Output = f.Value
	case f.schema(s) != nil:
		s.Inbox.Add(messages.Queue, messages.InboxItem{
			Source: messages.FromNotice, Content: blocks.Textf("No subagent is working any more. Give your final answer."),
		})
	}
}

// valueOf returns the value in a reply's text, on one line, or says why there is none.
func valueOf(text string, schema json.RawMessage, limit int) (json.RawMessage, error) {
	value := jsontext.Value(unfence(text))
	// Readers disagree about which of two members with one name counts.
	if err := value.Format(jsontext.AllowDuplicateNames(false)); err != nil {
		return nil, fmt.Errorf("it is not JSON (%w)", err)
	}
	if len(value) > limit || !blocks.Embeddable(value) {
		return nil, errors.New("it is too large, or nested too deeply")
	}
	checker, err := toolschema.NewExactChecker(schema)
	if err != nil {
		return nil, err
	}
	return json.RawMessage(value), checker.Check(value)
}

// unfence returns what is inside a Markdown code fence that holds the whole text, or else the text.
func unfence(text string) string {
	const fence = "```"
	text = strings.TrimSpace(text)
	if len(text) < 2*len(fence) || !strings.HasPrefix(text, fence) || !strings.HasSuffix(text, fence) {
		return text
	}
	inside := strings.Trim(text, "`")
	if language := "json"; len(inside) >= len(language) && strings.EqualFold(inside[:len(language)], language) {
		return inside[len(language):]
	}
	return inside
}
