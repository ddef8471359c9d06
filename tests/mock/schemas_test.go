package mock

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSchemasThatAServiceRefusesAreRefused(t *testing.T) {
	for _, c := range []struct{ api, dialect, properties, says string }{
		{Anthropic, "", `"ids[]":{}`, "does not match"},
		{Anthropic, "", `"a":{"exclusiveMinimum":true}`, "exclusiveMinimum can't be true"},
		{Anthropic, "", `"a":{"items":[{}]}`, "is not a schema"},
		{Anthropic, "", `"a":{"type":"any"}`, "type can't be any"},
		{OpenAI, "", `"a":{"anyOf":[{"type":"array"}]}`, "no items"},
		{OpenAI, "", `"a":{"required":true}`, "required can't be true"},
		{Responses, "", `"a":{"$ref":"#/$defs/gone"}`, "$ref can't be"},
		{OpenAI, "gemini", `"a":{"const":"x"}`, `unknown name "const"`},
		{OpenAI, "gemini", `"a":{"type":["null","string"]}`, "type is a list"},
		{OpenAI, "gemini", `"a":{"enum":[1]}`, "not of strings"},
	} {
		request := &Request{API: c.api, Tools: []Tool{{Name: "tool", Schema: []byte(`{"type":"object","properties":{` + c.properties + `}}`)}}}
		assert.ErrorContains(t, Options{Dialect: c.dialect}.checkTools(request), c.says)
	}
}
