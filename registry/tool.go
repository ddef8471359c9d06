package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"troupe/messages"
)

// DefaultToolTimeout bounds a tool that names no time-out of its own.
const DefaultToolTimeout = 5 * time.Minute

// ErrArguments marks a tool's error as the model's mistake.
var ErrArguments = errors.New("invalid arguments")

// Tool is something that a model can call.
type Tool struct {
	messages.ToolSpec
	// Ask makes each call wait for a person's approval.
	Ask     bool
	Timeout time.Duration
	// Run is called at most once for each call, on a goroutine of its own, and
	// should return when ctx ends. An error, a panic or a time-out becomes an
	// error result for the model.
	Run func(ctx context.Context, call ToolCall) (ToolOutput, error)
}

// ToolCall is one call by a model.
type ToolCall struct {
	Session messages.Key
	CallID  string
	// Arguments is a JSON object.
	Arguments json.RawMessage
}

// ToolOutput is a tool's result. Its images go through admission, and one that
// is refused becomes a note. Text past the host's limit is cut, with a note.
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
	spec.InputSchema, err = messages.Marshal(spec.InputSchema)
	return spec, err
}

// Arguments is the schema of a tool whose arguments are the struct T. Fields
// without omitempty or omitzero are required, and a jsonschema tag describes one.
type Arguments[T any] struct {
	Schema   json.RawMessage
	resolved *jsonschema.Resolved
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
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return Arguments[T]{}, err
	}
	text, err := json.Marshal(schema)
	return Arguments[T]{Schema: text, resolved: resolved}, err
}

// Decode checks text against the schema, taking null in an optional field as
// absent, since many models write it so. Its errors wrap [ErrArguments].
func (a Arguments[T]) Decode(text []byte) (T, error) {
	var (
		loose map[string]any
		typed T
	)
	err := json.Unmarshal(text, &loose)
	if err == nil {
		dropOptionalNulls(a.resolved.Schema(), loose)
		err = a.resolved.Validate(loose)
	}
	if err == nil {
		err = json.Unmarshal(text, &typed)
	}
	if err != nil {
		return typed, fmt.Errorf("%w: %w", ErrArguments, err)
	}
	return typed, nil
}

func dropOptionalNulls(schema *jsonschema.Schema, value any) {
	if schema == nil {
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropOptionalNulls(schema.Items, item)
		}
	case map[string]any:
		for name, member := range value {
			field, declared := schema.Properties[name]
			if member == nil && declared && !slices.Contains(schema.Required, name) {
				delete(value, name)
			}
			dropOptionalNulls(cmp.Or(field, schema.AdditionalProperties), member)
		}
	}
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
