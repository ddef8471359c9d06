package toolschema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withProperty(schema string) string { return `{"type":"object","properties":{"a":` + schema + `}}` }

func adapted(t *testing.T, schema string, rules Rules) string {
	t.Helper()
	result := Adapt([]byte(schema), rules)
	require.NoError(t, result.Err)
	return string(result.Schema)
}

func TestASoundSchemaKeepsItsBytes(t *testing.T) {
	schema := `{"type":"object","properties":{"path":{"type":"string"},"oldText":{"anyOf":[{"const":"<a>"},{"type":"null"}]},` +
		`"newText":{"maximum":9223372036854775807,"x-own":[1.0]}},"required":["path"],"$schema":"http://json-schema.org/draft-07/schema#"}`
	result := Adapt([]byte(schema), Rules{PlainNames: true})
	assert.Equal(t, schema, string(result.Schema))
	assert.Empty(t, result.Mended)
	assert.Same(t, result, Adapt([]byte(schema), Rules{PlainNames: true}))
	text := []byte(schema)
	assert.Zero(t, testing.AllocsPerRun(10, func() { Adapt(text, Rules{PlainNames: true}) }))
}

func TestPropertiesAreMended(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"array"}`:                                       `{"type":"array","items":{}}`,
		`{"items":[{"type":"string"}]}`:                          `{"items":{},"prefixItems":[{"type":"string"}]}`,
		`{"minimum":0,"exclusiveMinimum":true}`:                  `{"exclusiveMinimum":0}`,
		`{"minimum":0,"exclusiveMinimum":false}`:                 `{"minimum":0}`,
		`{"type":"any","required":true,"minLength":"1"}`:         `{}`,
		`{"description":null,"anyOf":[],"type":["null","null"]}`: `{"type":["null"]}`,
		`{"$ref":"other.json#/a"}`:                               `{}`,
		`"string"`:                                               `{}`,
	} {
		assert.Equal(t, withProperty(want), adapted(t, withProperty(schema), Rules{}))
		assert.Equal(t, schema == `{"type":"array"}`, Adapt([]byte(withProperty(schema)), Rules{}).Mended == nil, schema)
	}
}

func TestTheTopBecomesAPlainObject(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object"}`: `{"type":"object","properties":{}}`,
		`{"type":"object","oneOf":[` +
			`{"properties":{"action":{"type":"string","const":"create"},"name":{"type":"string"},"id":{"type":"null"}},"required":["action","name"]},` +
			`{"properties":{"action":{"type":"string","enum":["delete"]},"id":{"type":"integer"}},"required":["action","id"]}]}`: `{"type":"object","properties":{` +
			`"action":{"type":"string","enum":["create","delete"]},"name":{"type":"string"},"id":{"anyOf":[{"type":"null"},{"type":"integer"}]}},"required":["action"],` +
			`"description":"Use one of these forms: {action = \"create\", name, id (optional)}; {action = \"delete\", id}"}`,
		`{"type":"object","properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}],"not":{}}`: `{"type":"object","properties":{"a":{},"b":{}},` +
			`"description":"Use one of these forms: {a}; {b}"}`,
		`{"type":"object","allOf":[{"$ref":"#/$defs/x"},{"required":["a"]}],"$defs":{"x":{"properties":{"a":{}}}}}`: `{"type":"object",` +
			`"$defs":{"x":{"properties":{"a":{}}}},"properties":{"a":{}},"required":["a"]}`,
	} {
		assert.Equal(t, want, adapted(t, schema, Rules{}))
	}
}

func TestOddNamesAreMendedAndReferencesSurvive(t *testing.T) {
	long := strings.Repeat("n", 70)
	schema := `{"type":"object","properties":{"ids[]":{"type":"integer"},"ids":{"$ref":"#/properties/ids[]"},"$top":{},"名":{},"` + long + `":{}},"required":["ids[]"]}`
	assert.Equal(t, `{"type":"object","properties":{"ids_2":{"type":"integer"},"ids":{"$ref":"#/$defs/shared-1"},"top":{},"property":{},"`+long[:64]+`":{}},`+
		`"required":["ids_2"],"$defs":{"shared-1":{"type":"integer"}}}`, adapted(t, schema, Rules{PlainNames: true}))
	assert.Contains(t, adapted(t, schema, Rules{}), `"ids[]"`)
}

func TestGeminiGetsItsSubset(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":["null","string"],"format":"uri"}`:         `{"type":"string","nullable":true,"description":"Format: uri."}`,
		`{"type":["array","string"],"items":{"const":"x"}}`: `{"anyOf":[{"type":"array","items":{"type":"string","enum":["x"]}},{"type":"string"}]}`,
		`{"oneOf":[{"type":"integer"},{"type":"null"}]}`:    `{"nullable":true,"anyOf":[{"type":"integer"}]}`,
		`{"type":"integer","enum":[1,2]}`:                   `{"type":"integer","description":"One of [1,2]."}`,
		`{"additionalProperties":false,"required":["b"]}`:   `{"required":[]}`,
		`{"type":"array","items":{"properties":{}}}`:        `{"type":"array","items":{"properties":{},"type":"object"}}`,
		`{"items":{"enum":[1,2]}}`:                          `{"items":{"type":"number","description":"One of [1,2]."},"type":"array"}`,
		`{"$ref":"#"}`:                                      `{"properties":{"a":{"type":"object"}},"type":"object"}`,
	} {
		assert.Equal(t, withProperty(want), adapted(t, withProperty(schema), Rules{OpenAPI: true}))
	}
}

func TestGeminiGetsThePropertiesOfEveryPart(t *testing.T) {
	schema := `{"type":"object","properties":{"a":{"allOf":[{"$ref":"#/$defs/x"},{"$ref":"#/$defs/y"}]}},` +
		`"$defs":{"x":{"properties":{"x":{"type":"string"}}},"y":{"properties":{"y":{"type":"string"}}}}}`
	assert.Equal(t, withProperty(`{"properties":{"x":{"type":"string"},"y":{"type":"string"}},"type":"object"}`), adapted(t, schema, Rules{OpenAPI: true}))
}

func TestWhatOneAlternativeDemandsDoesNotNarrowTheOthers(t *testing.T) {
	const (
		base         = `"properties":{"mode":{"enum":["file","url"]}}`
		alternatives = `"anyOf":[{"properties":{"mode":{"const":"file"}},"required":["path"]},{"required":["url"]}]`
	)
	for _, schema := range []string{
		`{` + base + `,` + alternatives + `}`, `{"allOf":[{` + base + `},{` + alternatives + `}]}`, `{"allOf":[{` + alternatives + `},{` + base + `}]}`,
	} {
		assert.Contains(t, adapted(t, schema, Rules{}), base, schema)
	}
}

// doubling refers to each of its definitions twice as often as to the one before.
func doubling() string {
	definitions := `"d40":{"type":"integer"}`
	for i := range 40 {
		definitions += fmt.Sprintf(`,"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	return `{"type":"object","properties":{"a":{"$ref":"#/$defs/d0"},"b":{"type":"string"}},"$defs":{` + definitions + `}}`
}

func TestSchemasWithoutEndAreLeftOut(t *testing.T) {
	assert.NoError(t, Adapt([]byte(doubling()), Rules{}).Err)
	assert.ErrorContains(t, Adapt([]byte(doubling()), Rules{OpenAPI: true}).Err, "too deep or too large")
	assert.ErrorContains(t, Adapt([]byte(`{"type":"object","$ref":"#"}`), Rules{}).Err, "too deep or too large")
}

// BenchmarkAdapt compares the first adaptation of a schema with each later one, and
// shows that a schema made to be costly is not much more so than its size.
func BenchmarkAdapt(b *testing.B) {
	repeated := func(format string, n int) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, ",")
	}
	usual := []byte(`{"type":"object","properties":{` + repeated(`"p%d":{"type":"string","description":"What it is for."}`, 5) + `}}`)
	b.Run("again", func(b *testing.B) {
		for b.Loop() {
			Adapt(usual, Rules{PlainNames: true})
		}
	})
	for name, schema := range map[string]string{
		"first":    string(usual),
		"parts":    `{"allOf":[` + repeated(`{"properties":{"p%d":{}}}`, 20_000) + `]}`,
		"required": `{"oneOf":[{"required":[` + repeated(`"p%d"`, 100_000) + `]}]}`,
		"names":    `{"properties":{` + repeated(`"[%d]":{}`, 10_000) + `}}`,
		"doubling": doubling(),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				adapt([]byte(schema), Rules{PlainNames: true, OpenAPI: name == "doubling"})
			}
		})
	}
}

func TestArgumentsAreChecked(t *testing.T) {
	for _, c := range []struct{ schema, good, bad string }{
		{withProperty(`{"type":"integer"}`), `{"a":1234567890123456789}`, `{"a":"high"}`},
		{withProperty(`{"type":"integer"}`), `{"a":null}`, `{"a":1.5}`},
		{`{"type":"object","properties":{"a":{"type":"string","nullable":true}},"required":["a"]}`, `{"a":null}`, `{}`},
		{withProperty(`{"type":"string","pattern":"^(?!x)"}`), `{"a":"y"}`, `{"a":1}`},
		{withProperty(`{"oneOf":[{"type":"string","pattern":"^(?!x)"},{"const":"x"}]}`), `{"a":"x"}`, `{"a":1}`},
		{withProperty(`{"minimum":0,"exclusiveMinimum":true,"$schema":"http://json-schema.org/draft-04/schema#"}`), `{"a":1}`, `{"a":0}`},
		{withProperty(`{"type":"number","multipleOf":0.01}`), `{"a":19.99}`, `{"a":"1"}`},
		{withProperty(`{"multipleOf":0.5}`), `{"a":1.5}`, `{"a":1.2}`},
		{withProperty(`{"type":"object","not":{"dependentRequired":{"b":["c"]}}}`), `{"a":{"b":1}}`, `{"a":1}`},
		{withProperty(`{"$ref":"#"}`), `{"a":{"a":{"a":{}}}}`, `{"a":1}`},
		{withProperty(`{"type":"string","allOf":[{"$ref":"#/properties/a"}]}`), `{"a":""}`, `{"a":1}`},
		{`{"type":"object","oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"a":1}`, `{"a":1,"b":1}`},
		{strings.Replace(doubling(), `"properties"`, `"required":["a"],"properties"`, 1), `{"a":1}`, `{}`},
	} {
		checker, err := NewChecker([]byte(c.schema))
		require.NoError(t, err)
		assert.NoError(t, checker.Check([]byte(c.good)), c.schema)
		assert.Error(t, checker.Check([]byte(c.bad)), c.schema)
	}
}

func TestAnExactCheckerRefusesUnevaluatedItems(t *testing.T) {
	for _, schema := range []string{
		`{"type":"array","prefixItems":[{}],"unevaluatedItems":false}`,
		`{"items":[{}],"unevaluatedItems":false}`,
		`{"allOf":[{"type":"array"}],"unevaluatedItems":{"const":1}}`,
	} {
		checker, err := NewExactChecker([]byte(schema))
		require.NoError(t, err)
		assert.NoError(t, checker.Check([]byte("[1]")), schema)
		assert.Error(t, checker.Check([]byte("[1,2]")), schema)
	}
}
