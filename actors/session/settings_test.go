package session

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestConfigureRefusals(t *testing.T) {
	long := func(n int) string { return strings.Repeat("x", n+1) }
	deep := strings.Repeat(`{"type":"object","a":`, 101) + "1" + strings.Repeat("}", 101)
	tool := func(schema string) []messages.ToolSpec {
		return []messages.ToolSpec{{Name: "pick", InputSchema: json.RawMessage(schema)}}
	}
	for want, request := range map[string]messages.CreateRequest{
		"title has 1025 bytes":           {Title: long(1 << 10)},
		"system has 1048577 bytes":       {System: long(1 << 20)},
		"externalId has 257 bytes":       {ExternalID: long(256)},
		"metadata has 16387 bytes":       {Metadata: json.RawMessage(`"` + long(16<<10) + `"`)},
		"metadata must be a JSON object": {Metadata: json.RawMessage(`[]`)},
		"nested at most 100 deep":        {Metadata: json.RawMessage(deep)},
		"allowedTools takes up to":       {AllowedTools: new(slices.Repeat([]string{"look"}, 1025))},
		"there are 129 tools":            {Tools: slices.Repeat(tool(""), 129)},
		"already a tool named pick":      {Tools: slices.Repeat(tool(""), 2)},
		"schemas exceed":                 {Tools: tool(long(1 << 20))},
		`with "type": "object"`:          {Tools: tool(`{"type":"string"}`)},
		"nested more than 100 deep":      {Tools: tool(deep)},
	} {
		_, refusal := Configure(rootID, request, standardOffer, nil)
		require.NotNil(t, refusal, want)
		assert.Contains(t, refusal.Message, want)
	}
}

func TestUpdateChangesOnlyWhatItNames(t *testing.T) {
	h := newRoot(t, "vision")
	h.request(&messages.Update{Title: new("kept"), Metadata: json.RawMessage(`{ "a": 1 }`), Tools: &[]messages.ToolSpec{{Name: "pick"}}})
	view := h.request(&messages.Update{System: new("Be brief."), Metadata: json.RawMessage("null"), AllowedTools: &[]string{}}).Replies[0].Value.(messages.Session)
	assert.Equal(t, "kept", view.Title)
	assert.Equal(t, `{"a":1}`, string(view.Metadata))

	h.crash()
	call := h.prompt(messages.Queue, text("hello")).Effects[0].(CallModel)
	assert.Equal(t, []string{`system: "Be brief."`, "tools: pick"}, showTools(call.Request), "an empty list allows none of the host's tools")
	assert.Equal(t, "kept", h.Settings.Title)
	h.checkReplay()
}

func TestTitleIsTheStartOfTheFirstMessage(t *testing.T) {
	for want, block := range map[string]messages.Block{
		"two lines":                   text("  two\n\x00lines "),
		strings.Repeat("語", 60) + "…": text(strings.Repeat("語", 1000)),
		"cat.png":                     picture("cat.png"),
		"Image":                       picture(""),
	} {
		h := newRoot(t, "vision")
		h.prompt(messages.Queue, block)
		h.prompt(messages.Steer, text("later"))
		modelDone.play(h)
		assert.Equal(t, want, h.Summary().Title)
	}
}
