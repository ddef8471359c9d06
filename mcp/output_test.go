package mcp

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"troupe/messages"
	"troupe/registry"
)

func TestEachPartOfAResultStandsAlone(t *testing.T) {
	png := messages.Upload{MediaType: "image/png", Bytes: []byte("png")}.Part()
	for part, want := range map[string]messages.Part{
		`{"type":"image","mimeType":"image/png","data":"cG5n"}`:                                 png,
		`{"type":"image","mimeType":"image/png","data":"data:image/png;base64,cG\n5n"}`:         png,
		`{"type":"resource","resource":{"uri":"c","mimeType":"image/png","blob":"cG5n"}}`:       png,
		`{"type":"image","data":"https://example.com/a.png"}`:                                   textPart("[An image whose data is not base64 was left out.]"),
		`{"type":"image","data":7}`:                                                             textPart("[An image whose data is not base64 was left out.]"),
		`{"type":"audio","mimeType":"audio/wav","data":"d2F2"}`:                                 textPart(`[Audio of the type "audio/wav" was left out.]`),
		`{"type":"resource_link","uri":"file:///a","name":"a","size":"big"}`:                    textPart("[Resource file:///a: a]"),
		`{"type":"resource","resource":{"uri":"b","text":"bee"}}`:                               textPart("[Resource b]\nbee"),
		`{"type":"resource","resource":{"uri":"b","mimeType":"text/plain","blob":"YmVl"}}`:      messages.Upload{Name: "b", MediaType: "text/plain", Bytes: []byte("bee")}.FilePart(),
		`{"type":"resource","resource":{"uri":"d","mimeType":"application/zip","blob":"emlw"}}`: messages.Upload{Name: "d", MediaType: "application/zip", Bytes: []byte("zip")}.FilePart(),
		`{"type":"resource"}`:                  textPart(`[A part of the type "resource" could not be read, and was left out.]`),
		`{"type":"video"}`:                     textPart(`[A part of the type "video" could not be read, and was left out.]`),
		`{"type":"text","text":{"b":1,"a":2}}`: textPart(`{"b":1,"a":2}`),
		`{"type":"text","text":"\ud83d cut"}`:  textPart("\uFFFD cut"),
		`"bare"`:                               textPart(`"bare"`),
	} {
		output := outputOf([]byte(`{"content":[{"type":"text","text":"done"},` + part + `]}`))
		assert.Equal(t, registry.ToolOutput{Content: []messages.Part{textPart("done"), want}}, output, part)
	}
}

func TestStructuredContentIsAddedUnlessTheTextIsIt(t *testing.T) {
	const data = `{"id":1234567890123456789,"b":[1.5],"a":"<"}`
	for _, c := range []struct {
		texts      []string
		structured string
		added      bool
	}{
		{nil, data, true},
		{[]string{"Found one."}, data, true},
		{[]string{`{"id":1234567890123456800,"b":[1.5],"a":"<"}`}, data, true},
		{[]string{"Found one.", "{\n \"a\": \"\\u003c\", \"b\": [1.50], \"id\": 1234567890123456789}"}, data, false},
		{[]string{"hello"}, `{"result":"hello"}`, false},
		{[]string{"hello"}, `{"result":"hello","more":1}`, true},
		{[]string{"1", "two"}, `{"result":[1,"two"]}`, false},
		{[]string{"1"}, `{"result":[1,2]}`, true},
	} {
		var want []messages.Part
		for _, text := range c.texts {
			want = append(want, textPart(text))
		}
		content, _ := messages.Marshal(want)
		if c.added {
			want = append(want, textPart(c.structured))
		}
		assert.Equal(t, want, outputOf([]byte(`{"content":`+string(content)+`,"structuredContent":`+c.structured+`}`)).Content)
	}
}

func TestResultsOfOtherForms(t *testing.T) {
	assert.Equal(t, registry.ToolOutput{IsError: true}, outputOf([]byte(`{"isError":true,"content":[]}`)))
	assert.Equal(t, registry.TextOutput(`{"toolResult":42}`), outputOf([]byte(`{"toolResult":42}`)))
	assert.Equal(t, registry.TextOutput("one"), outputOf([]byte(`{"content":{"type":"text","text":"one"}}`)))
	assert.True(t, outputOf([]byte(`{"resultType":"input_required","inputRequests":{}}`)).IsError)
}

// Python's SDK sends a list as a part for each item, and whole as structured content.
func TestAResultOfManyPartsCostsInProportionToItsSize(t *testing.T) {
	const rows = 3000
	var parts, items []string
	for i := range rows {
		items = append(items, fmt.Sprintf(`{"id":%d,"city":"Lisbon"}`, i))
		parts = append(parts, fmt.Sprintf(`{"type":"text","text":%q}`, items[i]))
	}
	result := []byte(`{"content":[` + strings.Join(parts, ",") + `],"structuredContent":{"result":[` + strings.Join(items, ",") + `]}}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Len(t, outputOf(result).Content, rows)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(500*len(result)))
}
