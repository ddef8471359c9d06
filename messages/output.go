package messages

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
)

// SchemaFor derives an output schema from a Go type. Fields without omitempty or
// omitzero are required, and a jsonschema tag describes one.
func SchemaFor[T any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(schema)
}

// PromptFor returns a follow-up that asks for a T, and that is safe to repeat.
func PromptFor[T any](text string) (PromptRequest, error) {
	schema, err := SchemaFor[T]()
	return PromptRequest{RPCID: rand.Text(), Content: []Part{{Type: BlockText, Text: text}}, OutputSchema: schema}, err
}

// Interim reports whether a turn completed without the value that it was asked for,
// which then comes at the end of its run, because children still work.
func (a *Answer) Interim() bool { return a.Reason == EndCompleted && a.Output == nil }

// OutputOf decodes an answer's value. If it has none, the error says why, and wraps any *[Failure].
func OutputOf[T any](answer Answer) (T, error) {
	var value T
	switch {
	case answer.Output != nil:
		err := json.Unmarshal(answer.Output, &value)
		return value, err
	case answer.Error != nil:
		return value, fmt.Errorf("the run gave no value: %w", answer.Error)
	case len(answer.Questions) > 0:
		return value, fmt.Errorf("the run has no value yet: it waits for an answer to the question %s", answer.Questions[0].QuestionID)
	case answer.Removed:
		return value, fmt.Errorf("the message %s was removed before the model saw it", answer.MessageID)
	default:
		return value, fmt.Errorf("the run gave no value, and ended as %s", answer.Reason)
	}
}
