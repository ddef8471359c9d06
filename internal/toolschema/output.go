package toolschema

import (
	"encoding/json"
	"slices"
	"strings"

	"troupe/internal/memo"
)

// Output is an output schema as a provider's schema mode gets it. The mode only helps the
// model: the session checks the answer against the whole schema. It is shared, and must not be changed.
type Output struct {
	// Schema is nil if the mode can't express the schema, and must stay off.
	Schema json.RawMessage
	// Strict says that the schema is within the subset that OpenAI's strict mode takes.
	Strict bool
}

var outputs = memo.Cache[adaptation, Output]{}

// AdaptOutput returns an output schema as it goes to a provider. Every mode wants an object at the top.
func AdaptOutput(schema json.RawMessage, rules Rules) Output {
	if schema == nil {
		return Output{}
	}
	outputs.RLock()
	output, found := outputs.Entries[adaptation{rules, string(schema)}]
	outputs.RUnlock()
	if !found {
		output = adaptOutput(schema, rules)
		outputs.Put(adaptation{rules, string(schema)}, output, len(schema)+len(output.Schema))
	}
	return output
}

func adaptOutput(schema json.RawMessage, rules Rules) Output {
	m := &mender{}
	top := m.standard(schema)
	top.take("$schema")
	if decode[string](top.get("type")) != "object" || top.has("anyOf") || top.has("oneOf") || top.has("allOf") {
		return Output{}
	}
	output := Output{Schema: top.encode()}
	switch {
	case rules.OpenAPI:
		output.Schema = m.openAPI(top).encode()
	case rules.ClosedOutput:
		output.Schema = closed(output.Schema)
	default:
		output.Strict = isStrict(output.Schema)
	}
	if m.err != nil {
		return Output{}
	}
	return output
}

var (
	// Claude refuses any keyword but these, and any other format.
	closedKeywords = strings.Fields(`$ref $defs definitions type anyOf allOf description title enum const
		properties additionalProperties required items minItems format`)
	closedFormats = strings.Fields("date-time time date duration email hostname uri ipv4 ipv6 uuid")
	// strictKeywords are those that every model with OpenAI's strict mode takes.
	strictKeywords = strings.Fields(`$ref $defs type anyOf description title enum const properties additionalProperties required items
		minItems maxItems minimum maximum`)
)

// saysType reports whether a schema says what kind of value it takes, as the modes demand.
func saysType(schema *object) bool {
	return slices.ContainsFunc([]string{"type", "anyOf", "allOf", "enum", "const", "$ref"}, schema.has)
}

func isObject(schema *object) bool { return slices.Contains(typesOf(schema.get("type")), "object") }

// closed returns a schema in Claude's subset, in which no object has members beside those that
// it names. It returns nil if that would leave the model unable to write a part, such as a map.
func closed(value json.RawMessage) json.RawMessage {
	schema := objectOf(value)
	if schema.has("oneOf") && !schema.has("anyOf") {
		schema.set("anyOf", schema.get("oneOf"))
	}
	others := schema.take("additionalProperties")
	unnamed := others == nil && !schema.has("properties") || others != nil && kindOf(others) != 'f' || schema.has("patternProperties")
	if !saysType(schema) || isObject(schema) && unnamed || schema.has("prefixItems") {
		return nil
	}
	for keyword, value := range schema.all() {
		if !slices.Contains(closedKeywords, keyword) ||
			keyword == "minItems" && decode[int](value) > 1 || keyword == "format" && !slices.Contains(closedFormats, decode[string](value)) {
			schema.take(keyword)
		}
	}
	expressible := true
	eachSubschema(schema, place{}, func(value json.RawMessage, _ place) json.RawMessage {
		subschema := closed(value)
		if subschema == nil {
			expressible = false
			return value
		}
		return subschema
	})
	if !expressible {
		return nil
	}
	if isObject(schema) {
		schema.set("additionalProperties", encode(false))
	}
	return schema.encode()
}

// isStrict reports whether every object of a schema requires all its properties and takes no other.
func isStrict(value json.RawMessage) bool {
	schema := objectOf(value)
	strict := saysType(schema) && (!schema.has("$ref") || len(schema.names) == 1) &&
		!slices.ContainsFunc(schema.names, func(keyword string) bool { return !slices.Contains(strictKeywords, keyword) })
	others := schema.take("additionalProperties")
	if isObject(schema) {
		named, required := objectOf(schema.get("properties")).names, requiredOf(schema)
		strict = strict && kindOf(others) == 'f' && schema.has("properties") &&
			slices.Equal(slices.Sorted(slices.Values(named)), slices.Sorted(slices.Values(required)))
	}
	eachSubschema(schema, place{}, func(value json.RawMessage, _ place) json.RawMessage {
		strict = strict && isStrict(value)
		return value
	})
	return strict
}
