package toolschema

import (
	"encoding/json"
	"errors"
)

// ExactChecker holds a value to the whole of a schema. It is safe for concurrent use.
type ExactChecker struct{ checker Checker }

// NewExactChecker returns the checker of a schema, or says which part of it is wrong or can't be checked.
func NewExactChecker(schema json.RawMessage) (ExactChecker, error) {
	checker, err := NewChecker(schema)
	if err == nil && checker.flaw != "" {
		err = errors.New(checker.flaw)
	}
	return ExactChecker{checker}, err
}

// Check says what is wrong with a value, which may be of any type.
func (c ExactChecker) Check(text []byte) error {
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return err
	}
	return c.checker.resolved.Validate(value)
}

// flawed records the first part of a schema that a checker has to go without.
func (m *mender) flawed(at place, format string, args ...any) {
	if m.flaw == "" {
		m.flaw = at.describe(format, args...)
	}
}
