package provider_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
	"troupe/tests/mock"
)

func ignore(messages.Delta) {}

func TestAnOddPropertyHasAPlainNameOnlyOnTheWire(t *testing.T) {
	server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
		call.Tool("look", `{"z":1,"ids":[1234567890123456789]}`)
		call.Tool("look", `{"ids":[1`)
	}})
	request := hello()
	request.Tools[0].InputSchema = json.RawMessage(`{"type":"object","properties":{"ids[]":{}},"required":["ids[]"]}`)
	earlier := messages.Block{Type: messages.BlockToolCall, CallID: "c1", Name: "look", Arguments: `{"ids[]":[7]}`}
	request.Messages = append(request.Messages,
		messages.ModelMessage{Role: messages.RoleAssistant, Content: []messages.Block{earlier}},
		messages.ModelMessage{Role: messages.RoleTool, CallID: "c1", Content: []messages.Block{messages.Text("seen")}})

	for name, api := range map[string]mock.API{"any": mock.Anthropic, "claude-behind-a-gateway": mock.OpenAI} {
		reply, err := server.Model(name, api).Provider.Stream(t.Context(), request, ignore)
		require.NoError(t, err)
		assert.Equal(t, `{"z":1,"ids[]":[1234567890123456789]}`, reply.Content[0].Arguments)
		assert.Equal(t, `{"ids":[1`, reply.Content[1].Arguments)
	}
	for _, sent := range server.Requests() {
		assert.Equal(t, `{"type":"object","properties":{"ids":{}},"required":["ids"]}`, string(sent.Tools[0].Schema))
		assert.Equal(t, `{"ids":[7]}`, sent.Messages[1].Calls[0].Arguments)
	}
	assert.Equal(t, earlier, request.Messages[1].Content[0])
}

func TestTooManyToolsAreNamedAsTheCause(t *testing.T) {
	server := mock.New(t, mock.Options{Handler: mock.Chunks(1)})
	request := hello()
	for i := range 139 {
		request.Tools = append(request.Tools, messages.ToolSpec{Name: fmt.Sprint("tool", i), InputSchema: lookTool.InputSchema})
	}
	_, err := server.Model("chat", mock.OpenAI).Provider.Stream(t.Context(), request, ignore)
	require.ErrorContains(t, err, "has 140 tools, and this API takes 128; choose fewer with the session's allowedTools")
	var failure *messages.Failure
	require.ErrorAs(t, err, &failure)
	assert.True(t, failure.Final)
	unlimited := mock.New(t, mock.Options{Dialect: "llama.cpp", Handler: func(call *mock.Call) { call.Fail(400, "The image is broken.") }})
	config := unlimited.Config("chat", mock.OpenAI)
	config.Profile = "generic"
	model, err := provider.New("chat", config)
	require.NoError(t, err)
	_, err = model.Provider.Stream(t.Context(), request, ignore)
	require.ErrorAs(t, err, &failure)
	assert.False(t, failure.Final)
	_, err = server.Model("messages", mock.Anthropic).Provider.Stream(t.Context(), request, ignore)
	require.NoError(t, err)
}

// anySchema draws keywords with values that are right, wrong, or of an older draft.
func anySchema(t *rapid.T, depth int) map[string]any {
	sub := func() any {
		if depth == 0 {
			return rapid.SampledFrom([]any{true, "string", map[string]any{}}).Draw(t, "leaf")
		}
		return anySchema(t, depth-1)
	}
	schema := map[string]any{}
	for range rapid.IntRange(0, 4).Draw(t, "keywords") {
		keyword := rapid.SampledFrom([]string{
			"type", "properties", "$defs", "required", "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not",
			"$ref", "enum", "const", "format", "minimum", "exclusiveMinimum", "minLength", "description",
		}).Draw(t, "keyword")
		switch rapid.IntRange(0, 3).Draw(t, "form") {
		case 0:
			schema[keyword] = sub()
		case 1:
			schema[keyword] = []any{sub(), sub()}
		case 2:
			schema[keyword] = map[string]any{"a": sub(), "ids[]": sub()}
		default:
			schema[keyword] = rapid.SampledFrom([]any{
				"array", "object", "string", []any{"null", "array"}, []any{"array", "object"}, []any{"null"}, []any{"a", "ids[]", "a"}, []any{},
				"#", "#/$defs/a", "#/properties/ids[]", "#/anyOf/0", 1, -1.5, true, nil,
			}).Draw(t, "value")
		}
	}
	return schema
}

func TestNoSchemaGetsARequestRefused(t *testing.T) {
	plain := mock.New(t, mock.Options{Handler: mock.Chunks(1), Forget: true})
	gemini := mock.New(t, mock.Options{Handler: mock.Chunks(1), Forget: true, Dialect: "gemini"})
	models := []registry.Model{plain.Model("a", mock.OpenAI), plain.Model("b", mock.Anthropic), gemini.Model("c", mock.OpenAI)}
	rapid.Check(t, func(t *rapid.T) {
		schema := anySchema(t, 3)
		schema["type"] = "object"
		request := hello()
		request.Tools[0].InputSchema, _ = json.Marshal(schema)
		for _, model := range models {
			_, err := model.Provider.Stream(t.Context(), request, ignore)
			require.NoError(t, err, "%s", request.Tools[0].InputSchema)
		}
		// Checking must end, whatever it says.
		_ = registry.CheckArguments(request.Tools[0].InputSchema, []byte(`{"a":{"a":[1]},"ids[]":[{}]}`))
	})
}
