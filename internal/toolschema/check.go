package toolschema

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"troupe/internal/memo"
)

// Checker checks a tool's arguments. It is safe for concurrent use.
type Checker struct {
	resolved *jsonschema.Resolved
	// flaw is empty if the checker enforces the whole schema.
	flaw string
}

var checkers = memo.Cache[string, Checker]{}

// NewChecker returns the checker of a schema. What is wrong in the schema, or can't
// be checked here, is not held against the arguments.
func NewChecker(schema json.RawMessage) (Checker, error) {
	checkers.RLock()
	checker, found := checkers.Entries[string(schema)]
	checkers.RUnlock()
	if found {
		return checker, nil
	}
	m := &mender{forChecker: true}
	top := m.standard(schema)
	if m.err != nil {
		return Checker{}, m.err
	}
	text := m.checkable(top.encode(), place{}, nil)
	var parsed jsonschema.Schema
	if err := json.Unmarshal(text, &parsed); err != nil {
		return Checker{}, err
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		return Checker{}, err
	}
	// A parsed schema is many times the size of its text.
	checkers.Put(string(schema), Checker{resolved, m.flaw}, len(schema)+20*len(text))
	return Checker{resolved, m.flaw}, nil
}

// checkable returns a schema without references, since the validator would follow a
// loop of them until the stack is full. Their targets are copied in, but for the
// ones in within, which it is inside of. Whatever is left out allows any value.
func (m *mender) checkable(value json.RawMessage, at place, within []string) json.RawMessage {
	if kind := kindOf(value); kind == 't' || kind == 'f' {
		return value
	}
	if !m.enter(value, at) {
		m.loosen(at, "the schema is too deep or too large")
		return emptySchema
	}
	schema, before := objectOf(value), m.loosened
	reference := decode[string](schema.take("$ref"))
	m.keepCheckable(schema, at)
	eachSubschema(schema, at, func(value json.RawMessage, at place) json.RawMessage { return m.checkable(value, at, within) })
	if slices.Contains(within, reference) {
		m.loosen(at, "the schema refers to itself; write out as many levels as are needed")
	} else if reference != "" {
		target := m.checkable(m.lookUp(reference), at.in(""), append(slices.Clip(within), reference))
		schema.set("allOf", encode(append(listOf(schema.get("allOf")), target)))
	}
	if m.loosened > before {
		// These would refuse more where their subschemas allow more.
		for _, keyword := range []string{"not", "if", "maxContains", "unevaluatedProperties", "unevaluatedItems"} {
			schema.take(keyword)
		}
		if alternatives := schema.take("oneOf"); alternatives != nil {
			schema.set("anyOf", alternatives)
		}
	}
	return schema.encode()
}

// keepCheckable drops the keywords that mending has not looked at or that constrain
// nothing, and the patterns that Go can't compile, such as those with a look-ahead.
func (m *mender) keepCheckable(schema *object, at place) {
	if decode[bool](schema.get("nullable")) && schema.has("type") {
		schema.set("type", encode(distinct(append(typesOf(schema.get("type")), "null"))))
	}
	for keyword := range schema.all() {
		if slices.Contains(unchecked, keyword) {
			m.loosen(at, "%s can't be checked", keyword)
		}
		if shapes[keyword] == anything && keyword != "const" || strings.HasPrefix(keyword, "$") || keyword == "definitions" {
			schema.take(keyword)
		}
	}
	if schema.has("multipleOf") && !dividesExactly(decode[float64](schema.get("multipleOf"))) {
		// Like format, it is then only a hint to the model.
		schema.take("multipleOf")
	}
	if oddPattern(decode[string](schema.get("pattern"))) {
		m.loosen(at, "the pattern %.80s is not one that Go's regexp reads", schema.take("pattern"))
	}
	if slices.ContainsFunc(objectOf(schema.get("patternProperties")).names, oddPattern) {
		schema.take("patternProperties")
		schema.take("additionalProperties")
		m.loosen(at, "patternProperties has a pattern that Go's regexp does not read")
	}
}

// unchecked are the keywords that constrain a value, and that a checker goes without.
var unchecked = []string{"dependentRequired", "dependencies", "$dynamicRef", "$recursiveRef"}

func (m *mender) loosen(at place, format string, args ...any) {
	m.loosened++
	m.flawed(at, format, args...)
}

// dividesExactly is true of whole numbers, halves, quarters and so on. The validator
// divides floats, and would find that 19.99 is no multiple of 0.01.
func dividesExactly(divisor float64) bool {
	return divisor > 0 && math.Mod(divisor, 1.0/1024) == 0
}

func oddPattern(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err != nil
}

// Check says what is wrong with arguments. It takes null in an optional property as
// absent, since many models write it so.
func (c Checker) Check(arguments []byte) error {
	var value map[string]any
	if err := json.Unmarshal(arguments, &value); err != nil {
		return err
	}
	dropOptionalNulls(c.resolved.Schema(), value)
	return c.resolved.Validate(value)
}

func dropOptionalNulls(schema *jsonschema.Schema, value any) {
	if schema == nil {
		return
	}
	for _, part := range schema.AllOf {
		dropOptionalNulls(part, value)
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
