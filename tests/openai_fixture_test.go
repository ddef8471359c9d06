package tests

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// forecaster is the model of the tests of OpenAI's SDKs. The last message says what it does.
func forecaster(call *mock.Call) {
	last := call.LastText()
	switch {
	case last == "weather":
		call.Reason("I should look.")
		call.Text("Let me look.")
		call.Tool("get_weather", `{"city":"Oslo"}`)
	case last == "typed":
		call.Text("```json\n", `{"city": "Oslo", "degrees": 3}`, "\n```")
	case last == "forever":
		call.Text("half a sen")
		<-call.Closed()
	case last == "delegate":
		call.Tool("subagent", `{"description":"forecast","prompt":"weather"}`)
	case strings.HasPrefix(last, "Started subagent"):
		call.Text("I have asked.")
	case strings.Contains(last, "re: sunny in Oslo"):
		call.Text("My helper says that it is sunny.")
	case strings.HasPrefix(last, "call "):
		name, arguments, _ := strings.Cut(strings.TrimPrefix(last, "call "), " ")
		call.Tool(name, arguments)
	case last == "too long":
		call.Text("and so on")
		call.Truncate()
	default:
		call.Text("re: ", last)
	}
}

// agentsAPI is OpenAI's Go SDK, pointed at a host.
type agentsAPI struct {
	openai.BetaAgentService
	t     testing.TB
	host  *harness.Host
	model *mock.Server
}

func serveAgentsAPI(t *testing.T, config ...string) *agentsAPI {
	t.Helper()
	if testenv.Race {
		t.Skip("this test only drives the built binary")
	}
	t.Parallel()
	h, model := serve(t, mock.Options{Handler: forecaster}, config...)
	return &agentsAPI{agentsSDK(h.URL, h.HTTP), t, h, model}
}

func agentsSDK(url string, client *http.Client) openai.BetaAgentService {
	return openai.NewBetaAgentService(option.WithBaseURL(url+"/openai/v1"), option.WithAPIKey(harness.Token), option.WithHTTPClient(client))
}

// fromJSON makes the SDK's parameters, which are long to write in Go.
func fromJSON[T any](t testing.TB, text string) (params T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &params))
	return params
}

const weatherTool = `{"type": "function", "name": "get_weather", "description": "Today's weather",
	"parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}}`

// sessionParams is for an inline agent with the weather tool. An empty input is left out.
func sessionParams(t testing.TB, input string) openai.BetaAgentSessionNewParams {
	params := fromJSON[openai.BetaAgentSessionNewParams](t, `{"environment": {"type": "none"}, "agent": {"model": "main", "tools": [`+weatherTool+`]}}`)
	if input != "" {
		params.Input.OfString = openai.String(input)
	}
	return params
}

func (a *agentsAPI) idleSession() string {
	return whole(a.Sessions.New(a.host.Context(), sessionParams(a.t, "")))(a.t).ID
}

// submit sends input events, which are written in JSON.
func (a *agentsAPI) submit(id, events string, options ...option.RequestOption) error {
	body := option.WithRequestBody("application/json", []byte(`{"events": [`+events+`]}`))
	return a.Sessions.Events.New(a.host.Context(), id, openai.BetaAgentSessionEventNewParams{}, append(options, body)...)
}

func messageEvent(text string) string {
	return `{"type": "agent.session.input.message", "input": [{"role": "user", "content": [{"type": "input_text", "text": "` + text + `"}]}]}`
}

func resultEvent(action openai.AgentSessionRequiredActionUnion, output string) string {
	return `{"type": "agent.session.input.tool_result", "success": true, "turn_id": "` + action.TurnID + `", "call_id": "` + action.CallID + `", "output": ` + output + `}`
}

type sdkObject interface{ RawJSON() string }

// sdkIterator is a stream or an auto-pager.
type sdkIterator[T any] interface {
	Next() bool
	Current() T
	Err() error
}

// whole requires an answer to have every field that the SDK marks as required.
func whole[T sdkObject](object T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err, detailOf(err))
		requireFields(t, reflect.TypeOf(object), json.RawMessage(object.RawJSON()))
		return object
	}
}

func detailOf(err error) string {
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		return refusal.RawJSON()
	}
	return ""
}

// drain reads to the end, and requires each object to be whole.
func drain[T sdkObject](t testing.TB, from sdkIterator[T]) (all []T) {
	t.Helper()
	for from.Next() {
		all = append(all, whole(from.Current(), nil)(t))
	}
	require.NoError(t, from.Err(), detailOf(from.Err()))
	return all
}

// until reads events up to the first of a type, which is the last that it returns.
func until(t testing.TB, from sdkIterator[openai.AgentSessionEventUnion], eventType string) (all []openai.AgentSessionEventUnion) {
	t.Helper()
	for from.Next() {
		all = append(all, whole(from.Current(), nil)(t))
		if from.Current().Type == eventType {
			return all
		}
	}
	t.Fatalf("the stream ended before %s, after %v: %v %s", eventType, eventTypes(all), from.Err(), detailOf(from.Err()))
	return nil
}

func eventTypes(events []openai.AgentSessionEventUnion) (types []string) {
	for _, event := range events {
		types = append(types, strings.TrimPrefix(event.Type, "agent.session."))
	}
	return types
}

// requireFields goes by the tags of the SDK's own types. A union must be one of the variants that the SDK knows.
func requireFields(t testing.TB, of reflect.Type, raw json.RawMessage) {
	t.Helper()
	if of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if string(raw) == "null" {
		return
	}
	value := reflect.New(of)
	require.NoError(t, json.Unmarshal(raw, value.Interface()), "%s is no %s", raw, of)
	if asAny := value.MethodByName("AsAny"); asAny.IsValid() {
		variant := asAny.Call(nil)[0]
		require.False(t, variant.IsNil(), "%s is no variant of %s", raw, of)
		of = variant.Elem().Type()
	}
	if of.Kind() == reflect.Slice {
		for _, element := range fromJSON[[]json.RawMessage](t, string(raw)) {
			requireFields(t, of.Elem(), element)
		}
	}
	if of.Kind() != reflect.Struct || strings.HasSuffix(of.Name(), "Union") {
		return
	}
	members := fromJSON[map[string]json.RawMessage](t, string(raw))
	for field := range of.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		member, present := members[name]
		if present {
			requireFields(t, field.Type, member)
		}
		required := strings.Contains(field.Tag.Get("api"), "required") || field.Tag.Get("default") != ""
		require.True(t, present || !required, "%s lacks %s: %s", of, name, raw)
	}
}

// refusedWith requires an error in OpenAI's shape, whose message has some words.
func refusedWith(t testing.TB, err error, status int, words string) {
	t.Helper()
	var refusal *openai.Error
	require.ErrorAs(t, err, &refusal)
	_ = whole(refusal, nil)(t)
	require.Contains(t, refusal.Message, words)
	require.Equal(t, status, refusal.StatusCode, refusal.Message)
}
