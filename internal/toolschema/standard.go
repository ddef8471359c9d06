package toolschema

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// shape is what JSON Schema 2020-12 wants as the value of a keyword.
type shape int

const (
	anything shape = iota
	oneSchema
	schemaList
	schemaMap
	number
	count
	text
	flag
	list
	nameList
	typeNames
)

var shapes = func() map[string]shape {
	all := map[string]shape{}
	for shape, keywords := range map[shape]string{
		oneSchema:  "items contains additionalProperties unevaluatedProperties unevaluatedItems propertyNames not if then else",
		schemaList: "allOf anyOf oneOf prefixItems",
		schemaMap:  "properties patternProperties dependentSchemas $defs definitions",
		number:     "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
		count:      "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties",
		text:       "title description pattern format $ref $schema $id $comment contentEncoding contentMediaType",
		flag:       "uniqueItems deprecated readOnly writeOnly",
		list:       "enum examples",
		nameList:   "required",
		typeNames:  "type",
	} {
		for keyword := range strings.FieldsSeq(keywords) {
			all[keyword] = shape
		}
	}
	return all
}()

var (
	types       = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	wholeNumber = regexp.MustCompile(`^\d+(\.0*)?$`)
	definition  = regexp.MustCompile(`^#/(\$defs|definitions)/[^/]+$`)
	emptySchema = json.RawMessage("{}")
)

func typesOf(value json.RawMessage) []string {
	if kindOf(value) == '"' {
		return []string{decode[string](value)}
	}
	return decode[[]string](value)
}

func (s shape) fits(value json.RawMessage) bool {
	kind := kindOf(value)
	switch s {
	case oneSchema:
		return kind == '{' || kind == 't' || kind == 'f'
	case schemaList:
		return len(listOf(value)) > 0
	case schemaMap:
		return kind == '{'
	case number:
		return kind == '0'
	case count:
		return wholeNumber.Match(value)
	case text:
		return kind == '"'
	case flag:
		return kind == 't' || kind == 'f'
	case list:
		return kind == '['
	case nameList:
		return kind == '[' && !slices.ContainsFunc(listOf(value), func(item json.RawMessage) bool { return kindOf(item) != '"' })
	case typeNames:
		names := typesOf(value)
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(types, name) })
	default:
		return true
	}
}

// standard returns a schema as valid JSON Schema 2020-12 in which every reference
// points at a definition, so that later steps may move its other parts.
func (m *mender) standard(schema json.RawMessage) *object {
	m.setRoot(objectOf(encode(schema)).encode())
	top := objectOf(m.mend(m.root, place{}))
	definitions := objectOf(top.get("$defs"))
	// Mending one target may add more.
	for i := 0; i < len(m.moved) && m.err == nil; i++ {
		definitions.set(movedName(i), m.mend(m.lookUp(m.moved[i]), place{}))
	}
	if len(m.moved) > 0 {
		top.set("$defs", definitions.encode())
	}
	m.setRoot(top.encode())
	return top
}

func movedName(i int) string { return fmt.Sprintf("shared-%d", i+1) }

func (m *mender) mend(value json.RawMessage, at place) json.RawMessage {
	switch {
	case !m.enter(value, at):
		return emptySchema
	case !oneSchema.fits(value):
		m.mended(at, fmt.Sprintf("%.40s is not a schema", value), "any value is allowed")
		return emptySchema
	case kindOf(value) != '{':
		return value
	}
	schema := objectOf(value)
	if len(schema.names) > maxKeywords {
		m.err = errTooLarge
		return emptySchema
	}
	m.modernise(schema, at)
	for keyword, value := range schema.all() {
		if !shapes[keyword].fits(value) {
			m.mended(at, fmt.Sprintf("%s can't be %.40s", keyword, schema.take(keyword)), "it is dropped")
		}
	}
	eachSubschema(schema, at, m.mend)
	for _, keyword := range []string{"required", "type"} {
		if kindOf(schema.get(keyword)) == '[' {
			schema.set(keyword, encode(distinct(listOf(schema.get(keyword)))))
		}
	}
	if slices.Contains(typesOf(schema.get("type")), "array") && !schema.has("items") {
		m.allowAnyItems(schema)
	}
	m.mendReference(schema, at)
	return schema.encode()
}

// allowAnyItems spells that out for providers, which want it. A checker goes without,
// because "items" would leave unevaluatedItems nothing to refuse.
func (m *mender) allowAnyItems(schema *object) {
	if m.forChecker {
		schema.take("items")
	} else {
		schema.set("items", emptySchema)
	}
}

// eachSubschema replaces each of a schema's direct subschemas.
func eachSubschema(schema *object, at place, change func(json.RawMessage, place) json.RawMessage) {
	for keyword, value := range schema.all() {
		switch shapes[keyword] {
		case oneSchema:
			schema.set(keyword, change(value, at.in("")))
		case schemaList:
			items := listOf(value)
			for i, item := range items {
				items[i] = change(item, at.in(""))
			}
			schema.set(keyword, encode(items))
		case schemaMap:
			members := objectOf(value)
			for name, member := range members.all() {
				members.set(name, change(member, at.in(name)))
			}
			schema.set(keyword, members.encode())
		}
	}
}

// modernise rewrites the forms of older drafts that 2020-12 gives another meaning.
func (m *mender) modernise(schema *object, at place) {
	if kindOf(schema.get("items")) == '[' {
		m.note(at, "a list of items becomes prefixItems")
		schema.set("prefixItems", schema.get("items"))
		m.allowAnyItems(schema)
		if rest := schema.take("additionalItems"); rest != nil {
			schema.set("items", rest)
		}
	}
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if kindOf(schema.get(bound[0])) == 't' && schema.has(bound[1]) {
			m.note(at, "%s becomes a number", bound[0])
			schema.set(bound[0], schema.take(bound[1]))
		}
	}
}

func (m *mender) mendReference(schema *object, at place) {
	reference := decode[string](schema.get("$ref"))
	switch {
	case !schema.has("$ref"):
	case m.lookUp(reference) == nil:
		m.mended(at, fmt.Sprintf("the reference %.80q leads nowhere", reference), "it is dropped")
		schema.take("$ref")
	case !definition.MatchString(reference):
		if !slices.Contains(m.moved, reference) {
			m.moved = append(m.moved, reference)
		}
		schema.set("$ref", encode("#/$defs/"+movedName(slices.Index(m.moved, reference))))
	}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// lookUp returns what a reference points at within the schema, or nil. Nothing is ever fetched.
func (m *mender) lookUp(reference string) json.RawMessage {
	pointer, err := url.PathUnescape(reference)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil
	}
	value, path := m.root, ""
	for _, step := range steps[1:min(len(steps), 2*maxDepth)] {
		if m.opened[path] == nil && m.enter(value, place{}) {
			m.opened[path] = objectOf(value)
			for i, item := range listOf(value) {
				m.opened[path].set(strconv.Itoa(i), item)
			}
		}
		if m.err != nil {
			return nil
		}
		value, path = m.opened[path].get(pointerEscapes.Replace(step)), path+"/"+step
	}
	return value
}

func (m *mender) setRoot(root json.RawMessage) { m.root, m.opened = root, map[string]*object{} }
