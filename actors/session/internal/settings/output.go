package settings

import (
	"encoding/json"

	"troupe/actors/session/internal/blocks"
	"troupe/internal/toolschema"
	"troupe/messages"
)

const maxOutputSchema = 64 << 10

// CheckOutputSchema refuses a schema that values could not be held to, and returns any other in its compact form.
func CheckOutputSchema(schema json.RawMessage) (json.RawMessage, *messages.Error) {
	if len(schema) == 0 {
		return nil, nil
	}
	compact, err := messages.Marshal(schema)
	switch {
	case err == nil && string(compact) == "null":
		return nil, nil
	case err != nil || compact[0] != '{' || !blocks.Embeddable(compact):
		return nil, messages.Invalid("outputSchema must be a JSON Schema, which is an object, nested at most %d deep", blocks.MaxNesting)
	case len(compact) > maxOutputSchema:
		return nil, messages.Invalid("outputSchema has %d bytes; the limit is %d", len(compact), maxOutputSchema)
	}
	if _, err := toolschema.NewExactChecker(compact); err != nil {
		return nil, messages.Invalid("outputSchema can't be used: %v", err)
	}
	return compact, nil
}
