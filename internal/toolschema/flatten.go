package toolschema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// flatten makes the top of a schema a plain object, as every provider demands.
// The properties of its alternatives move up, so that the model still learns of all.
func (m *mender) flatten(top *object) {
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf"} {
		if top.has(keyword) {
			m.note(place{}, "the top-level %s is merged into one object", keyword)
		}
	}
	m.merge(top, place{})
	for _, keyword := range []string{"enum", "const", "not"} {
		if top.take(keyword) != nil {
			m.note(place{}, "the top-level %s is dropped", keyword)
		}
	}
	top.set("type", encode("object"))
	if !top.has("properties") {
		top.set("properties", emptySchema)
	}
}

// merge folds an object's reference, parts and alternatives into the object itself.
func (m *mender) merge(schema *object, at place) {
	merged := func(value json.RawMessage) *object {
		if !m.enter(value, at) {
			return newObject()
		}
		part := objectOf(value)
		m.merge(part, at.in(""))
		return part
	}
	for _, part := range m.takeParts(schema) {
		m.absorb(schema, merged(part))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var alternatives []*object
		for _, alternative := range listOf(schema.take(keyword)) {
			alternatives = append(alternatives, merged(alternative))
		}
		if len(alternatives) > 0 {
			m.absorb(schema, unite(alternatives))
			schema.describe(choices(alternatives))
		}
	}
}

// takeParts removes and returns the schemas that a value must also fit: its
// reference's target, and those of allOf.
func (m *mender) takeParts(schema *object) []json.RawMessage {
	parts := listOf(schema.take("allOf"))
	if reference := schema.take("$ref"); reference != nil {
		parts = append(parts, m.lookUp(decode[string](reference)))
	}
	return parts
}

// absorb adds a part's properties to a schema. Where both say something of a
// property's keyword, the schema's word stands.
func (m *mender) absorb(schema, part *object) {
	// Each part has the whole schema read again, and is charged for that.
	if m.err != nil || !m.enter(schema.encode(), place{}) {
		return
	}
	properties := objectOf(schema.get("properties"))
	for name, value := range objectOf(part.get("properties")).all() {
		own, ownPartial, partial := properties.get(name), schema.partial[name], part.partial[name]
		switch {
		case own == nil || ownPartial && !partial:
		case ownPartial:
			value = either(distinct([]json.RawMessage{own, value}))
		case partial:
			continue
		default:
			value = fillIn(objectOf(own), objectOf(value)).encode()
		}
		properties.set(name, value)
		schema.setPartial(name, partial)
	}
	if len(properties.names) > 0 {
		schema.set("properties", properties.encode())
	}
	if required := append(requiredOf(schema), requiredOf(part)...); len(required) > 0 {
		schema.set("required", encode(distinct(required)))
	}
	if description := decode[string](part.get("description")); description != "" {
		schema.describe(description)
	}
}

func (o *object) setPartial(name string, partial bool) {
	if o.partial == nil {
		o.partial = map[string]bool{}
	}
	o.partial[name] = partial
}

// fillIn gives a schema the keywords that only the other has.
func fillIn(schema, other *object) *object {
	for keyword, value := range other.all() {
		if !schema.has(keyword) {
			schema.set(keyword, value)
		}
	}
	return schema
}

func requiredOf(schema *object) []string { return decode[[]string](schema.get("required")) }

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

// unite returns an object that allows each alternative, and requires what all of them do.
func unite(alternatives []*object) *object {
	properties, forms, required := newObject(), map[string][]json.RawMessage{}, requiredOf(alternatives[0])
	united := newObject()
	for _, alternative := range alternatives {
		for name, value := range objectOf(alternative.get("properties")).all() {
			forms[name] = append(forms[name], value)
			united.setPartial(name, united.partial[name] || alternative.partial[name])
			properties.set(name, value)
		}
		theirs := setOf(requiredOf(alternative))
		required = slices.DeleteFunc(required, func(name string) bool { return !theirs[name] })
	}
	for name := range properties.all() {
		properties.set(name, either(distinct(forms[name])))
		united.setPartial(name, united.partial[name] || len(forms[name]) < len(alternatives))
	}
	united.set("properties", properties.encode())
	united.set("required", encode(required))
	return united
}

// either returns a schema that allows each of the forms: an enum if all are constants.
func either(forms []json.RawMessage) json.RawMessage {
	if len(forms) == 1 {
		return forms[0]
	}
	var values, kinds []json.RawMessage
	schema := newObject()
	for _, value := range forms {
		form := objectOf(value)
		if len(valuesOf(form)) == 0 {
			schema.set("anyOf", encode(forms))
			return schema.encode()
		}
		values, kinds = append(values, valuesOf(form)...), append(kinds, form.get("type"))
	}
	if len(distinct(kinds)) == 1 && kinds[0] != nil {
		schema.set("type", kinds[0])
	}
	schema.set("enum", encode(distinct(values)))
	for _, form := range forms {
		if description := decode[string](objectOf(form).get("description")); description != "" {
			schema.describe(description)
		}
	}
	return schema.encode()
}

// valuesOf returns the only values that a schema allows, if it lists them.
func valuesOf(schema *object) []json.RawMessage {
	if schema.has("const") {
		return []json.RawMessage{schema.get("const")}
	}
	return listOf(schema.get("enum"))
}

// choices says in words which properties go together, since the schema no longer does.
func choices(alternatives []*object) string {
	var forms []string
	for _, alternative := range alternatives {
		var names []string
		properties, required := objectOf(alternative.get("properties")), requiredOf(alternative)
		isRequired := setOf(required)
		for _, name := range distinct(slices.Concat(properties.names, required)) {
			switch values := valuesOf(objectOf(properties.get(name))); {
			case len(values) == 1:
				name = fmt.Sprintf("%s = %s", name, values[0])
			case !isRequired[name]:
				name += " (optional)"
			}
			names = append(names, name)
		}
		forms = append(forms, strings.TrimSpace("{"+strings.Join(names, ", ")+"} "+decode[string](alternative.get("description"))))
	}
	return "Use one of these forms: " + strings.Join(forms, "; ")
}
