package gate

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestListsCannotInflate(t *testing.T) {
	text := `{"content":[` + strings.Repeat("{},", 1<<20) + `{}]}`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := decodeJSON(newDecoder(strings.NewReader(text)), &messages.PromptRequest{}, true)
	runtime.ReadMemStats(&after)
	require.EqualError(t, err, "content has more than 4096 items")
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(text)))
}

func FuzzDecodeJSON(f *testing.F) {
	for _, seed := range []string{"", "[]", `{"content":[{"type":"text","text":"a"}]}`, `{"tools":[{"inputSchema":{"a":1}}],"allowedTools":[1],"approve":0,"seq":1.5}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, into := range []any{&messages.PromptRequest{}, &messages.UpdateRequest{}, &messages.AnswerRequest{}, &messages.ForkRequest{}} {
			if err := decodeJSON(newDecoder(strings.NewReader(text)), into, true); err != nil {
				require.Less(t, len(err.Error()), 2000)
			}
		}
	})
}
