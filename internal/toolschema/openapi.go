package toolschema

import (
	"encoding/json"
	"slices"
	"strings"
)

// openAPIKeywords are all that Gemini knows. It refuses a request that has any other.
var openAPIKeywords = strings.Fields(`type format title description nullable enum default anyOf items minItems maxItems
	properties required minProperties maxProperties minLength maxLength pattern minimum maximum`)

// openAPI rewrites a flattened schema in Gemini's subset.
func (m *mender) openAPI(top *object) *object {
	return objectOf(m.subset(top.encode(), place{}, nil))
}

// subset has no references, so it copies their targets in. Those that it is inside
// of are in within, and a schema that refers to itself ends there.
func (m *mender) subset(value json.RawMessage, at place, within []string) json.RawMessage {
	if !m.enter(value, at) {
		return emptySchema
	}
	schema := objectOf(value)
	for parts := []*object{schema}; len(parts) > 0; parts = parts[1:] {
		part := parts[0]
		if reference := decode[string](part.get("$ref")); slices.Contains(within, reference) {
			m.note(at, "the schema refers to itself, which is cut short")
			part.take("$ref")
			fillIn(part, objectOf(json.RawMessage(`{"type":"object"}`)))
		} else if reference != "" {
			within = append(slices.Clip(within), reference)
		}
		for _, inner := range m.takeParts(part) {
			if !m.enter(inner, at) {
				return emptySchema
			}
			parts = append(parts, objectOf(inner))
		}
		if part != schema {
			m.absorb(schema, part)
			fillIn(schema, part)
		}
	}
	subsetAlternatives(schema)
	inferType(schema)
	m.subsetValues(schema, at)
	for keyword := range schema.all() {
		if slices.Contains(openAPIKeywords, keyword) {
			continue
		}
		// Nearly every schema has these, and a model loses nothing with them.
		if value := schema.take(keyword); !strings.HasPrefix(keyword, "$") && keyword != "definitions" && kindOf(value) != 'f' {
			m.note(at, "%.40s is dropped", keyword)
		}
	}
	eachSubschema(schema, at, func(value json.RawMessage, at place) json.RawMessage { return m.subset(value, at, within) })
	if schema.has("required") {
		properties := objectOf(schema.get("properties"))
		schema.set("required", encode(slices.DeleteFunc(requiredOf(schema), func(name string) bool { return !properties.has(name) })))
	}
	if items := objectOf(schema.get("items")); schema.has("items") && !items.has("type") && !items.has("anyOf") {
		m.note(at, "the items have no type, so they become strings")
		items.set("type", encode("string"))
		schema.set("items", items.encode())
	}
	return schema.encode()
}

// inferType gives a schema that names no type the one that its keywords are about.
func inferType(schema *object) {
	values := valuesOf(schema)
	switch {
	case schema.has("type") || schema.has("anyOf"):
	case schema.has("properties"):
		schema.set("type", encode("object"))
	case schema.has("items"):
		schema.set("type", encode("array"))
	case schema.has("minimum") || schema.has("maximum"),
		len(values) > 0 && !slices.ContainsFunc(values, func(value json.RawMessage) bool { return !number.fits(value) }):
		schema.set("type", encode("number"))
	}
}

// subsetAlternatives leaves a schema with one type, or with anyOf. Null becomes nullable.
func subsetAlternatives(schema *object) {
	alternatives := slices.Concat(listOf(schema.take("anyOf")), listOf(schema.take("oneOf")))
	if tuple := listOf(schema.take("prefixItems")); len(tuple) > 0 {
		schema.set("items", either(distinct(tuple)))
	}
	if names := typesOf(schema.get("type")); kindOf(schema.get("type")) == '[' {
		others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "null" })
		if len(others) < len(names) {
			schema.set("nullable", encode(true))
		}
		if len(others) == 1 {
			schema.set("type", encode(others[0]))
		} else {
			alternatives = append(alternatives, splitByType(schema, others)...)
		}
	}
	others := slices.DeleteFunc(slices.Clone(alternatives), func(alternative json.RawMessage) bool {
		return decode[string](objectOf(alternative).get("type")) == "null"
	})
	if len(others) < len(alternatives) {
		schema.set("nullable", encode(true))
	}
	if len(others) > 0 {
		schema.set("anyOf", encode(others))
	}
}

// splitByType returns an alternative for each type, and moves into it what only that type has.
func splitByType(schema *object, names []string) []json.RawMessage {
	schema.take("type")
	var alternatives []json.RawMessage
	for _, name := range names {
		alternative := newObject()
		alternative.set("type", encode(name))
		for _, keyword := range map[string][]string{"array": {"items"}, "object": {"properties", "required"}}[name] {
			if schema.has(keyword) {
				alternative.set(keyword, schema.take(keyword))
			}
		}
		alternatives = append(alternatives, alternative.encode())
	}
	return alternatives
}

// subsetValues keeps an enum only of strings, and only the format that Gemini knows
// for them. The description takes over the rest.
func (m *mender) subsetValues(schema *object, at place) {
	values := valuesOf(schema)
	schema.take("const")
	switch {
	case len(values) == 0:
		schema.take("enum")
	case nameList.fits(encode(values)):
		schema.set("type", encode("string"))
		schema.set("enum", encode(values))
	default:
		m.note(at, "an enum that is not of strings moves into the description")
		schema.take("enum")
		schema.describe("One of " + string(encode(values)) + ".")
	}
	if format := decode[string](schema.get("format")); format != "" && format != "date-time" {
		m.note(at, "the format moves into the description")
		schema.take("format")
		schema.describe("Format: " + format + ".")
	}
}
