package registry_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/registry"
)

type provider struct{ registry.Provider }

func model(name string) registry.Model {
	return registry.Model{ModelInfo: messages.ModelInfo{Name: name}, Provider: provider{}}
}

func tool(name string) registry.Tool {
	return registry.Tool{
		ToolSpec: messages.ToolSpec{Name: name},
		Run: func(context.Context, registry.ToolCall) (registry.ToolOutput, error) {
			return registry.ToolOutput{}, nil
		},
	}
}

func command(name string) registry.Command {
	return registry.Command{
		CommandInfo: messages.CommandInfo{Name: name, Input: &messages.CommandInput{}},
		Run: func(context.Context, registry.CommandCall) (registry.CommandOutput, error) {
			return registry.CommandOutput{}, nil
		},
	}
}

func newRegistry(t *testing.T) *registry.Registry {
	r := registry.New([]string{"builtin"}, []messages.CommandInfo{{Name: "goal"}})
	require.NoError(t, errors.Join(
		r.AddModel(model("first")), r.AddModel(model("second")),
		r.AddTool(tool("shared")), r.SetToolGroup("files", []registry.Tool{tool("write"), tool("read")}),
	))
	return r
}

func toolNames(offer *registry.Offer) (names []string) {
	for _, tool := range offer.Tools() {
		names = append(names, tool.Name)
	}
	return names
}

func TestRefusalsChangeNothing(t *testing.T) {
	r := newRegistry(t)
	negative, noRun, notObject := model("negative"), tool("idle"), tool("list")
	negative.MaxImages, noRun.Run, notObject.InputSchema = -1, nil, json.RawMessage(`{"type":"array"}`)
	for want, err := range map[string]error{
		"needs a name and a provider":        r.AddModel(registry.Model{}),
		`already a model named "first"`:      r.AddModel(model("first")),
		"negative limit":                     r.AddModel(negative),
		`"third" is not one of the models`:   r.SetDefaultModel("third"),
		`already a tool named "builtin"`:     r.AddTool(tool("builtin")),
		`already a tool named "shared"`:      r.AddTool(tool("shared")),
		`already a tool named "read"`:        r.SetToolGroup("other", []registry.Tool{tool("fine"), tool("read")}),
		`"a.b" is not 1 to 64`:               r.SetToolGroup("files", []registry.Tool{tool("a.b")}),
		"group needs a name":                 r.SetToolGroup("", nil),
		"tool idle has no Run":               r.AddTool(noRun),
		`with "type": "object"`:              r.AddTool(notObject),
		"already a command named /goal":      r.AddCommand(command("goal")),
		`"Upper" is not a lower-case letter`: r.AddCommand(command("Upper")),
		"command /idle has no Run":           r.AddCommand(registry.Command{CommandInfo: messages.CommandInfo{Name: "idle"}}),
	} {
		assert.ErrorContains(t, err, want)
	}
	offer := r.Offer(messages.Operator)
	assert.Equal(t, []string{"read", "shared", "write"}, toolNames(offer))
	assert.Len(t, offer.Models(), 2)
	assert.Len(t, offer.Commands(), 1)
}

func TestDefaults(t *testing.T) {
	offer := newRegistry(t).Offer(messages.Operator)
	assert.Equal(t, "first", offer.DefaultModel())
	found, refusal := offer.Model("second")
	require.Nil(t, refusal)
	assert.Equal(t, messages.ModelInfo{
		Name: "second", Origin: "second", MaxImages: registry.DefaultMaxImages, MaxImageBytes: registry.DefaultMaxImageBytes,
	}, found.ModelInfo)
	read, _ := offer.Tool("read")
	assert.Equal(t, registry.DefaultToolTimeout, read.Timeout)
	assert.JSONEq(t, `{"type":"object","properties":{}}`, string(read.InputSchema))
}

func TestGrants(t *testing.T) {
	r := newRegistry(t)
	require.NoError(t, r.SetDefaultModel("second"))
	r.SetGrants(map[string]registry.Grant{"acme": {Models: []string{"first"}, ToolGroups: []string{"files"}, MaxTurns: 3}})

	acme := r.Offer("acme")
	assert.Equal(t, "first", acme.DefaultModel(), "the host's default is not granted")
	assert.Equal(t, []string{"read", "shared", "write"}, toolNames(acme))
	assert.Equal(t, 3, acme.MaxTurns())
	_, refusal := acme.Model("second")
	assert.EqualError(t, refusal, `there is no model "second"; choose from: first`)

	other := r.Offer("other")
	assert.Equal(t, "second", other.DefaultModel())
	assert.Equal(t, []string{"shared"}, toolNames(other))
	_, found := other.Tool("read")
	assert.False(t, found)
}

func TestDescriptorsAreFrozen(t *testing.T) {
	r := newRegistry(t)
	before := r.Offer(messages.Operator)
	blind, show, pick := model("blind"), command("show"), tool("pick")
	blind.Images, pick.InputSchema = new(false), json.RawMessage(`{"type":"object"}`)
	require.NoError(t, errors.Join(r.AddModel(blind), r.AddCommand(show), r.SetToolGroup("files", []registry.Tool{pick})))

	after := r.Offer(messages.Operator)
	*blind.Images, show.Input.Images, pick.InputSchema[0] = true, true, '['
	after.Commands()[1].Input.Images = true
	*after.Models()[2].Images = true

	assert.True(t, after.Models()[2].TextOnly())
	registered, _ := after.Command("show")
	assert.False(t, registered.TakesImages())
	assert.JSONEq(t, `{"type":"object"}`, string(after.Tools()[0].InputSchema))
	assert.Equal(t, []string{"read", "shared", "write"}, toolNames(before))
	assert.Equal(t, []string{"pick", "shared"}, toolNames(after))
}

func TestAGroupChangesAllAtOnce(t *testing.T) {
	r := newRegistry(t)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for range 200 {
				assert.Contains(t, []int{1, 3}, len(r.Offer(messages.Operator).Tools()))
			}
		})
	}
	for range 100 {
		require.NoError(t, errors.Join(r.SetToolGroup("files", nil), r.SetToolGroup("files", []registry.Tool{tool("a"), tool("b")})))
	}
	readers.Wait()
}

func TestParseCommand(t *testing.T) {
	for line, want := range map[string][2]string{
		"/goal":                    {"goal", ""},
		"/GOAL  Pause the video\n": {"goal", "Pause the video"},
		"/my-cmd_2\nline\nline":    {"my-cmd_2", "line\nline"},
	} {
		name, args, ok := registry.ParseCommand(line)
		assert.True(t, ok, line)
		assert.Equal(t, want, [2]string{name, args})
	}
	for _, line := range []string{"", "/", "goal", " /goal", "/ goal", "/2", "/usr/bin is missing", "//goal"} {
		_, _, ok := registry.ParseCommand(line)
		assert.False(t, ok, line)
	}
}

func TestNullSchemaIsNoSchema(t *testing.T) {
	spec, err := registry.CheckSpec(messages.ToolSpec{Name: "pick", InputSchema: json.RawMessage("null")})
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"object","properties":{}}`, string(spec.InputSchema))
}

func TestNullInAnOptionalArgumentIsAbsent(t *testing.T) {
	type stop struct {
		City string `json:"city"`
		Days int    `json:"days,omitempty"`
	}
	type trip struct {
		Note  string          `json:"note,omitempty"`
		Limit *int            `json:"limit"`
		Stops []stop          `json:"stops,omitempty"`
		Named map[string]stop `json:"named,omitempty"`
	}
	arguments, err := registry.ArgumentsFor[trip]()
	require.NoError(t, err)

	got, err := arguments.Decode([]byte(`{"note":null,"limit":null,"stops":[{"city":"a","days":null}],"named":{"x":{"city":"b","days":null}}}`))
	require.NoError(t, err)
	assert.Equal(t, trip{Stops: []stop{{City: "a"}}, Named: map[string]stop{"x": {City: "b"}}}, got)

	for _, bad := range []string{`{"limit":1,"stops":[{"city":null}]}`, `{"limit":1,"other":null}`, `{"limit":1,"note":[{"a":null}]}`} {
		_, err := arguments.Decode([]byte(bad))
		assert.ErrorIs(t, err, registry.ErrArguments, bad)
	}
}

func TestNewTool(t *testing.T) {
	type arguments struct {
		As   string `json:"as" jsonschema:"The form of the result"`
		Note string `json:"note,omitempty"`
	}
	failed := registry.ToolOutput{IsError: true}
	typed, err := registry.NewTool("typed", "", func(_ context.Context, _ registry.ToolCall, in arguments) (any, error) {
		if in.As == "error" {
			return nil, assert.AnError
		}
		return map[string]any{"text": "plain", "output": failed, "json": in}[in.As], nil
	})
	require.NoError(t, err)
	run := func(arguments string) (registry.ToolOutput, error) {
		return typed.Run(t.Context(), registry.ToolCall{Arguments: json.RawMessage(arguments)})
	}
	for as, want := range map[string]registry.ToolOutput{
		"text": registry.TextOutput("plain"), "output": failed, "json": registry.TextOutput(`{"as":"json"}`),
	} {
		output, err := run(`{"as":"` + as + `"}`)
		require.NoError(t, err)
		assert.Equal(t, want, output)
	}
	for _, bad := range []string{`{}`, `{"as":1}`, `{"as":"text","other":1}`, `{"as":`, `null`} {
		_, err := run(bad)
		assert.ErrorIs(t, err, registry.ErrArguments, bad)
	}
	_, err = run(`{"as":"error"}`)
	assert.Equal(t, assert.AnError, err)

	_, err = registry.NewTool("bad", "", func(context.Context, registry.ToolCall, struct{ C chan int }) (string, error) { return "", nil })
	assert.ErrorContains(t, err, "tool bad")
}
