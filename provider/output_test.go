package provider_test

import (
	"encoding/json"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
)

const (
	strictSchema = `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"array","items":{"type":"integer"}}},"required":["z","a"],"additionalProperties":false}`
	looseSchema  = `{"type":"object","properties":{"z":{"type":"string","maxLength":3,"format":"color"},"a":{"type":"array","minItems":2,"items":{"oneOf":[{"type":"integer","minimum":1},{"type":"object","properties":{"b":{"type":"null"}}}]}}},"required":["z"]}`
)

// sendSchema calls a model with an output schema, and returns the members of each request that reached the service.
func sendSchema(t *testing.T, api mock.API, request messages.ModelRequest, configure func(*provider.Config), handler func(*mock.Call)) (bodies []map[string]json.RawMessage) {
	t.Helper()
	server := mock.New(t, mock.Options{Handler: handler})
	config := server.Config("main", api)
	configure(&config)
	model, err := provider.New("main", config)
	require.NoError(t, err)
	request.Messages = []messages.ModelMessage{{Role: messages.RoleUser, Content: []messages.Block{messages.Text("go")}}}
	_, err = model.Provider.Stream(t.Context(), &request, func(messages.Delta) {})
	require.NoError(t, err)
	for _, sent := range server.Requests() {
		var body map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(sent.Body, &body))
		bodies = append(bodies, body)
	}
	return bodies
}

func answersEmptyObject(call *mock.Call) { call.Text("{}") }

func asItIs(*provider.Config) {}

func sameJSON(t *testing.T, want any, got json.RawMessage) {
	t.Helper()
	text, err := json.Marshal(want)
	require.NoError(t, err)
	assert.JSONEq(t, string(text), string(got))
}

func TestSchemaModesAreWrittenAsTheSDKsWriteThem(t *testing.T) {
	for schema, strict := range map[string]bool{strictSchema: true, looseSchema: false} {
		request := messages.ModelRequest{OutputSchema: []byte(schema)}
		var decoded map[string]any
		require.NoError(t, json.Unmarshal([]byte(schema), &decoded))

		chat := shared.ResponseFormatJSONSchemaParam{JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "output", Schema: decoded}}
		chat.JSONSchema.Strict = param.NewOpt(strict)
		sent := sendSchema(t, mock.OpenAI, request, asItIs, answersEmptyObject)[0]["response_format"]
		sameJSON(t, chat, sent)
		assert.Contains(t, string(sent), schema, "a model writes the properties in the schema's order")

		text := responses.ResponseTextConfigParam{Verbosity: "low", Format: responses.ResponseFormatTextConfigParamOfJSONSchema("output", decoded)}
		text.Format.OfJSONSchema.Strict = chat.JSONSchema.Strict
		terse := func(c *provider.Config) { c.ExtraBody = map[string]any{"text": map[string]any{"verbosity": "low"}} }
		sameJSON(t, text, sendSchema(t, mock.Responses, request, terse, answersEmptyObject)[0]["text"])

		thinking := func(c *provider.Config) { c.Model, c.ReasoningEffort = "claude-sonnet-5", "low" }
		sent = sendSchema(t, mock.Anthropic, request, thinking, answersEmptyObject)[0]["output_config"]
		var config struct {
			Format struct{ Schema map[string]any }
		}
		require.NoError(t, json.Unmarshal(sent, &config))
		require.Contains(t, config.Format.Schema["properties"], "a")
		// The SDK changes a schema in every way that the service demands, so it must find nothing to change.
		taken := anthropic.BetaJSONSchemaOutputFormat(config.Format.Schema).Schema.(map[string]any)
		sameJSON(t, anthropic.OutputConfigParam{Effort: "low", Format: anthropic.JSONOutputFormatParam{Schema: taken}}, sent)
	}
}

func TestSchemaModeStaysOffWhereItWouldTakeSomethingFromTheModel(t *testing.T) {
	tools := []messages.ToolSpec{{Name: "search", InputSchema: []byte(`{"type":"object"}`)}}
	profile := func(name string) func(*provider.Config) { return func(c *provider.Config) { c.Profile = name } }
	omitted := func(c *provider.Config) { c.ExtraBody = map[string]any{"response_format": nil} }
	for name, c := range map[string]struct {
		api         mock.API
		request     messages.ModelRequest
		configure   func(*provider.Config)
		mode, tools bool
	}{
		"beside tools":           {mock.OpenAI, messages.ModelRequest{OutputSchema: []byte(strictSchema), Tools: tools}, asItIs, false, true},
		"once the answer is due": {mock.OpenAI, messages.ModelRequest{OutputSchema: []byte(strictSchema), Tools: tools, OutputDue: true}, asItIs, true, false},
		"beside tools at OpenAI": {mock.OpenAI, messages.ModelRequest{OutputSchema: []byte(strictSchema), Tools: tools}, profile("openai"), true, true},
		"at DeepSeek":            {mock.OpenAI, messages.ModelRequest{OutputSchema: []byte(strictSchema)}, profile("deepseek"), false, false},
		"omitted":                {mock.OpenAI, messages.ModelRequest{OutputSchema: []byte(strictSchema)}, omitted, false, false},
		"a list":                 {mock.Responses, messages.ModelRequest{OutputSchema: []byte(`{"type":"array"}`)}, asItIs, false, false},
		"a map for Claude":       {mock.Anthropic, messages.ModelRequest{OutputSchema: []byte(`{"type":"object","properties":{"m":{"type":"object"}}}`)}, asItIs, false, false},
	} {
		body := sendSchema(t, c.api, c.request, c.configure, answersEmptyObject)[0]
		assert.Equal(t, c.mode, body["response_format"] != nil || body["text"] != nil || body["output_config"] != nil, name)
		assert.Equal(t, c.tools, body["tools"] != nil, name)
	}
}

func TestARequestWhoseSchemaModeIsRefusedGoesAgainWithoutIt(t *testing.T) {
	refused := false
	bodies := sendSchema(t, mock.Anthropic, messages.ModelRequest{OutputSchema: []byte(strictSchema)}, asItIs, func(call *mock.Call) {
		if refused {
			call.Text("{}")
			return
		}
		refused = true
		call.Fail(400, "this model does not support output_config.format")
	})
	require.Len(t, bodies, 2)
	assert.NotContains(t, bodies[1], "output_config")
}
