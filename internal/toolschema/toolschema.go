// Package toolschema turns the input schema of a tool into one that a provider
// takes, and checks arguments against it.
//
// A service refuses a whole request for one schema that it does not like, so one
// odd tool would end every turn of every session. A schema is therefore mended,
// mostly by dropping a constraint: the tool itself still checks what it is sent.
// Whatever needs no mending keeps its order and its digits.
package toolschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"troupe/internal/memo"
)

const (
	maxDepth = 64
	// maxKeywords is far more than JSON Schema has.
	maxKeywords = 256
	// maxWork bounds the bytes of all subschemas visited, which references can
	// multiply. Each visit counts for visitBytes more.
	maxWork    = 8 << 20
	visitBytes = 256
)

var errTooLarge = errors.New("its schema is too deep or too large")

// Rules say what a provider refuses beyond what all do. All of them get valid JSON
// Schema 2020-12 whose arrays have items, and whose top is an object with
// properties and no alternatives.
type Rules struct {
	// PlainNames keeps the names of top-level properties to [a-zA-Z0-9_.-]{1,64}.
	PlainNames bool
	// OpenAPI keeps to the subset of OpenAPI 3.0 that Gemini reads.
	OpenAPI bool
	// ClosedOutput keeps an output schema to the subset that Claude enforces.
	ClosedOutput bool
}

// Adapted is a schema as one provider gets it. It is shared, and must not be changed.
type Adapted struct {
	Schema json.RawMessage
	// Mended says what was changed, in a sentence for each change.
	Mended []string
	// Err says why the tool can't be offered, if it can't.
	Err error
	// renamed maps the tool's names for its properties to the model's, and restored back.
	renamed, restored map[string]string
}

type adaptation struct {
	rules  Rules
	schema string
}

var adaptations = memo.Cache[adaptation, *Adapted]{}

// Adapt returns a schema as it goes to a provider. The work is done once for each
// schema and set of rules, and equal schemas give equal bytes.
func Adapt(schema json.RawMessage, rules Rules) *Adapted {
	// A key that is made in the index expression is not allocated.
	adaptations.RLock()
	adapted := adaptations.Entries[adaptation{rules, string(schema)}]
	adaptations.RUnlock()
	if adapted == nil {
		adapted = adapt(schema, rules)
		adaptations.Put(adaptation{rules, string(schema)}, adapted, len(schema)+len(adapted.Schema))
	}
	return adapted
}

func adapt(schema json.RawMessage, rules Rules) *Adapted {
	m := &mender{}
	top := m.standard(schema)
	m.flatten(top)
	if rules.OpenAPI {
		top = m.openAPI(top)
	}
	adapted := &Adapted{}
	if rules.PlainNames {
		adapted.renamed, adapted.restored = m.rename(top)
	}
	if m.err != nil {
		return &Adapted{Err: m.err}
	}
	adapted.Schema, adapted.Mended = top.encode(), m.notes
	return adapted
}

// mender holds what the steps of one adaptation share.
type mender struct {
	// forChecker says that the result goes to a [Checker], and not to a provider.
	forChecker bool
	// root is the document in which references are looked up, and opened holds its
	// parts that have been decoded for that, by their pointers.
	root   json.RawMessage
	opened map[string]*object
	// moved lists the references that point elsewhere than at a definition.
	moved []string
	notes []string
	// loosened counts the constraints that a checker has gone without.
	loosened int
	// flaw says what the first of them is, or what else is wrong with the schema.
	flaw string
	work int
	err  error
}

// place is where a subschema is: the names that lead to it, and how deep it is.
type place struct {
	path  string
	depth int
}

func (p place) in(name string) place {
	if name != "" {
		p.path = strings.TrimPrefix(fmt.Sprintf("%s.%.64s", p.path, name), ".")
	}
	return place{p.path, p.depth + 1}
}

// enter reports whether a subschema is within the limits.
func (m *mender) enter(subschema json.RawMessage, at place) bool {
	m.work += visitBytes + len(subschema)
	if at.depth > maxDepth || m.work > maxWork {
		m.err = errTooLarge
	}
	return m.err == nil
}

// maxNotes keeps a schema with a fault in every property from flooding a log.
const maxNotes = 20

func (p place) describe(format string, args ...any) string {
	if p.path == "" {
		return fmt.Sprintf(format, args...)
	}
	return fmt.Sprintf("in %q, %s", p.path, fmt.Sprintf(format, args...))
}

// mended notes a fault of the schema, and what is done about it.
func (m *mender) mended(at place, fault, remedy string) {
	m.flawed(at, "%s", fault)
	m.note(at, "%s, so %s", fault, remedy)
}

func (m *mender) note(at place, format string, args ...any) {
	note := at.describe(format, args...)
	if len(m.notes) < maxNotes && !slices.Contains(m.notes, note) {
		m.notes = append(m.notes, note)
	}
}
