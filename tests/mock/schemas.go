package mock

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxTools is how many tools the service takes in one request.
func (o Options) maxTools(api API) int {
	switch {
	case api != OpenAI || o.Dialect == "llama.cpp":
		return math.MaxInt
	case o.Dialect == "gemini":
		return 512
	default:
		return 128
	}
}

var propertyName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func (o Options) checkTools(r *Request) error {
	seen := map[string]bool{}
	for _, tool := range r.Tools {
		if !toolName.MatchString(tool.Name) || seen[tool.Name] {
			return fmt.Errorf("the tool name %q is invalid or repeated", tool.Name)
		}
		seen[tool.Name] = true
		rules := schemaRules{
			needsItems: r.API != Anthropic,
			plainNames: r.API == Anthropic || strings.Contains(r.Model, "claude"),
			gemini:     o.Dialect == "gemini",
		}
		if err := json.Unmarshal(tool.Schema, &rules.root); err != nil {
			return fmt.Errorf("the schema of %s: %w", tool.Name, err)
		}
		if err := cmp.Or(rules.checkTop(), rules.check(rules.root)); err != nil {
			return fmt.Errorf("the schema of %s: %w", tool.Name, err)
		}
	}
	return nil
}

// schemaRules are what services are known to demand of one tool's schema. They
// share no code with the host's mending, which they are there to check.
type schemaRules struct {
	root                           object
	needsItems, plainNames, gemini bool
}

func (s schemaRules) checkTop() error {
	properties, hasProperties := s.root["properties"].(object)
	if s.root["type"] != "object" || !hasProperties {
		return errors.New("it is not an object with properties")
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "enum", "not"} {
		if _, found := s.root[keyword]; found {
			return fmt.Errorf("it has %s at its top", keyword)
		}
	}
	for name := range properties {
		if s.plainNames && !propertyName.MatchString(name) {
			return fmt.Errorf("the property name %q does not match %s", name, propertyName)
		}
	}
	return nil
}

func (s schemaRules) check(value any) error {
	schema, isObject := value.(object)
	if !isObject {
		if is[bool](value) && !s.gemini {
			return nil
		}
		return fmt.Errorf("%v is not a schema", value)
	}
	for keyword, value := range schema {
		subschemas, valid := s.read(keyword, value)
		if !valid {
			return fmt.Errorf("%s can't be %v in JSON Schema 2020-12", keyword, value)
		}
		for _, subschema := range subschemas {
			if err := s.check(subschema); err != nil {
				return err
			}
		}
	}
	if s.needsItems && slices.Contains(asList(schema["type"]), "array") && schema["items"] == nil {
		return errors.New("an array has no items")
	}
	if s.gemini {
		return checkGemini(schema)
	}
	return nil
}

// read returns the subschemas in a keyword's value, and whether that has the right form.
func (s schemaRules) read(keyword string, value any) (subschemas []any, valid bool) {
	members, isObject := value.(object)
	items, isList := value.([]any)
	switch keyword {
	case "items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else":
		return []any{value}, true
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return items, len(items) > 0
	case "properties", "patternProperties", "$defs", "definitions":
		return slices.Collect(maps.Values(members)), isObject
	case "type":
		return nil, uniqueTexts(asList(value)) && len(asList(value)) > 0 && !slices.ContainsFunc(asList(value), func(name any) bool {
			return !slices.Contains([]any{"object", "array", "string", "number", "integer", "boolean", "null"}, name)
		})
	case "required":
		return nil, isList && uniqueTexts(items)
	case "enum", "examples":
		return nil, isList
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		return nil, is[float64](value)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		count, isNumber := value.(float64)
		return nil, isNumber && count >= 0 && count == math.Trunc(count)
	case "title", "description", "pattern", "format":
		return nil, is[string](value)
	case "$ref":
		return nil, s.resolves(value)
	default:
		return nil, true
	}
}

func (s schemaRules) resolves(reference any) bool {
	pointer, _ := reference.(string)
	steps := strings.Split(pointer, "/")
	var target any = s.root
	for _, step := range steps[1:] {
		members, _ := target.(object)
		target = members[step]
	}
	return steps[0] == "#" && target != nil
}

var geminiKeyword = regexp.MustCompile(`^(type|format|title|description|nullable|enum|default|anyOf|items|properties|required|pattern|(min|max)(imum|Items|Length|Properties))$`)

// checkGemini holds a schema to the protocol buffer that Gemini reads it into.
func checkGemini(schema object) error {
	for keyword := range schema {
		if !geminiKeyword.MatchString(keyword) {
			return fmt.Errorf("unknown name %q", keyword)
		}
	}
	properties, _ := schema["properties"].(object)
	items, hasItems := schema["items"].(object)
	switch {
	case is[[]any](schema["type"]):
		return errors.New("type is a list")
	case slices.ContainsFunc(asList(schema["enum"]), func(value any) bool { return !is[string](value) }):
		return errors.New("an enum is not of strings")
	case schema["type"] == "string" && !slices.Contains([]any{nil, "enum", "date-time"}, schema["format"]):
		return fmt.Errorf("a string has the format %v", schema["format"])
	case slices.ContainsFunc(asList(schema["required"]), func(name any) bool { return properties[name.(string)] == nil }):
		return errors.New("a required property is not defined")
	case hasItems && items["type"] == nil && items["anyOf"] == nil:
		return errors.New("an array's items have no type")
	}
	return nil
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// asList takes a single value as a list of one.
func asList(value any) []any {
	if items, isList := value.([]any); isList || value == nil {
		return items
	}
	return []any{value}
}

func uniqueTexts(items []any) bool {
	for i, item := range items {
		if !is[string](item) || slices.Contains(items[:i], item) {
			return false
		}
	}
	return true
}
