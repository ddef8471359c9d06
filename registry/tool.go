package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"troupe/internal/toolschema"
	"troupe/messages"
)

// DefaultToolTimeout bounds a tool that names no time-out of its own.
const DefaultToolTimeout = 5 * time.Minute

// ErrArguments marks a tool's error as the model's mistake.
var ErrArguments = errors.New("invalid arguments")

// Tool is something that a model can call.
type Tool struct {
	messages.ToolSpec
	// Ask makes each call wait for a person's approval, as the spec's Ask does.
	Ask bool
	// UserMayApprove marks the approval that Ask demands as one that the application may put to its user.
	UserMayApprove bool
	// Parallel lets a call overlap the other calls of its reply, as a read-only one does.
	Parallel bool
	// Idempotent says that a second run of a call has no further effect.
	Idempotent bool
	// Instructions go into the system prompt of each model that has the tool. Tools
	// that have the same instructions add them once.
	Instructions string
	Timeout      time.Duration
	// Run is called on a goroutine of its own, and should return when ctx ends. An
	// error, a panic or a time-out becomes an error result for the model. It is
	// called once for each call, unless a crash cuts off a tool that is ReadOnly or
	// Idempotent: that is called again with the same CallID.
	Run func(ctx context.Context, call ToolCall) (ToolOutput, error)
}

// ToolCall is one call by a model. The model chooses only the tool and Arguments,
// so a tool can trust the rest to say whose call it is.
type ToolCall struct {
	Session messages.Key
	// RootID is the top-level session of the caller's tree, which may be the caller.
	RootID string
	// User is the end user whose session it is, if it has one.
	User string
	// Agent names the agent of the calling session, if it has one.
	Agent string
	// Metadata is the top-level session's, a JSON object.
	Metadata json.RawMessage
	// CallID is unique within the session.
	CallID string
	// Arguments is a JSON object.
	Arguments json.RawMessage
}

// ToolOutput is a tool's result. Its images and files go through admission, and one that
// is refused becomes a note. Text over [messages.WholeText] is stored as a file.
type ToolOutput struct {
	Content []messages.Part
	IsError bool
}

// TextOutput returns a result that is only text.
func TextOutput(text string) ToolOutput {
	return ToolOutput{Content: []messages.Part{{Type: messages.BlockText, Text: text}}}
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// IsToolName reports whether every provider takes name for a tool's.
func IsToolName(name string) bool { return toolName.MatchString(name) }

// CheckSpec returns a copy of spec that every provider takes, or says what is wrong with it.
func CheckSpec(spec messages.ToolSpec) (messages.ToolSpec, error) {
	if !IsToolName(spec.Name) {
		return spec, fmt.Errorf("the tool name %.80q is not 1 to 64 letters, digits, _ or -", spec.Name)
	}
	if len(spec.InputSchema) == 0 || string(spec.InputSchema) == "null" {
		spec.InputSchema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	var schema struct {
		Type string `json:"type"`
	}
	if err := messages.Unmarshal(spec.InputSchema, &schema); err != nil || schema.Type != "object" {
		return spec, fmt.Errorf(`the input schema of the tool %s must be a JSON Schema with "type": "object"`, spec.Name)
	}
	var err error
	if spec.InputSchema, err = messages.Marshal(spec.InputSchema); err != nil {
		return spec, err
	}
	if err := toolschema.Adapt(spec.InputSchema, toolschema.Rules{}).Err; err != nil {
		return spec, fmt.Errorf("the tool %s can't be offered: %w", spec.Name, err)
	}
	return spec, nil
}

// CheckArguments says how arguments differ from a tool's schema. Its error wraps [ErrArguments].
func CheckArguments(schema json.RawMessage, arguments []byte) error {
	checker, err := toolschema.NewChecker(schema)
	if err != nil {
		// The schema is at fault, so the tool has to judge for itself.
		return nil //nolint:nilerr // See above.
	}
	if err := checker.Check(arguments); err != nil {
		return fmt.Errorf("%w: %w", ErrArguments, err)
	}
	return nil
}

// Arguments is the schema of a tool whose arguments are the struct T. Fields
// without omitempty or omitzero are required, and a jsonschema tag describes one.
type Arguments[T any] struct {
	Schema json.RawMessage
	// nullable is what arguments are checked against. It is compiled at the first call, not at the program's start.
	nullable json.RawMessage
}

// ArgumentsFor derives the schema of T.
func ArgumentsFor[T any]() (Arguments[T], error) {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return Arguments[T]{}, err
	}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	var arguments Arguments[T]
	arguments.nullable, err = json.Marshal(schema)
	if err == nil {
		hideNull(schema)
		arguments.Schema, err = json.Marshal(schema)
	}
	return arguments, err
}

// hideNull gives slices and pointers one type each, because some providers refuse
// a list of types. A model that sends null for one is still understood.
func hideNull(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	hideNull(schema.Items)
	hideNull(schema.AdditionalProperties)
	for _, property := range schema.Properties {
		hideNull(property)
	}
}

// Decode checks text against the schema, taking null in an optional field as
// absent, since many models write it so. Its errors wrap [ErrArguments].
func (a Arguments[T]) Decode(text []byte) (T, error) {
	var typed T
	if err := CheckArguments(a.nullable, text); err != nil {
		return typed, err
	}
	if err := json.Unmarshal(text, &typed); err != nil {
		return typed, fmt.Errorf("%w: %w", ErrArguments, err)
	}
	return typed, nil
}

// NewTool returns a tool whose arguments are checked against the schema of In.
// A result that is a string or a [ToolOutput] goes to the model as it is, and any
// other as JSON.
func NewTool[In, Out any](name, description string, run func(context.Context, ToolCall, In) (Out, error)) (Tool, error) {
	arguments, err := ArgumentsFor[In]()
	if err != nil {
		return Tool{}, fmt.Errorf("tool %s: %w", name, err)
	}
	return Tool{
		ToolSpec: messages.ToolSpec{Name: name, Description: description, InputSchema: arguments.Schema},
		Run: func(ctx context.Context, call ToolCall) (ToolOutput, error) {
			in, err := arguments.Decode(call.Arguments)
			if err != nil {
				return ToolOutput{}, err
			}
			out, err := run(ctx, call, in)
			if err != nil {
				return ToolOutput{}, err
			}
			return outputOf(out)
		},
	}, nil
}

func outputOf(result any) (ToolOutput, error) {
	switch result := result.(type) {
	case ToolOutput:
		return result, nil
	case string:
		return TextOutput(result), nil
	default:
		text, err := json.Marshal(result)
		return TextOutput(string(text)), err
	}
}
