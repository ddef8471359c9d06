package provider_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/messages"
	"troupe/tests/mock"
)

// cuts draws the places at which ASCII text is split. The last is its end.
func cuts(t *rapid.T, text string) []int {
	at := append(rapid.SliceOf(rapid.IntRange(1, len(text))).Draw(t, "cuts"), len(text))
	slices.Sort(at)
	return slices.Compact(at)
}

func split(t *rapid.T, text string) (pieces []string) {
	from := 0
	for _, to := range cuts(t, text) {
		pieces, from = append(pieces, text[from:to]), to
	}
	return pieces
}

// scripted returns a function that has one call answered by a script.
func scripted(t *testing.T, api mock.API) func(script func(*mock.Call)) (reply messages.ModelReply, streamed messages.Delta) {
	scripts := make(chan func(*mock.Call), 1)
	model := answering(t, api, func(call *mock.Call) { (<-scripts)(call) })
	return func(script func(*mock.Call)) (messages.ModelReply, messages.Delta) {
		scripts <- script
		var all messages.Delta
		reply, err := model.Provider.Stream(t.Context(), hello(), func(delta messages.Delta) {
			all.Text, all.Reasoning, all.Call.Arguments = all.Text+delta.Text, all.Reasoning+delta.Reasoning, all.Call.Arguments+delta.Call.Arguments
		})
		require.NoError(t, err)
		return reply, all
	}
}

func TestThinkTagsAreReasoningHoweverTheyAreSplit(t *testing.T) {
	cases := []struct{ sent, reasoning, text string }{
		{"<think>a <b </th c</think>\n\nso <think>d</think>", "a <b </th c", "so <think>d</think>"},
		{"\n <think><</think>yes", "<", "yes"},
		{"<think></think>\nyes", "", "yes"},
		{"<think>only this</think>", "only this", ""},
		{" <thinker>", "", " <thinker>"},
		{"<thi", "", "<thi"},
		{"use <think>a</think>", "", "use <think>a</think>"},
	}
	eachAPI(t, func(t *testing.T, api mock.API) {
		ask := scripted(t, api)
		rapid.Check(t, func(t *rapid.T) {
			c := rapid.SampledFrom(cases).Draw(t, "case")
			chunks := split(t, c.sent)
			reply, streamed := ask(func(call *mock.Call) { call.Text(chunks...) })
			want := slices.DeleteFunc(blocks(reasoning(c.reasoning), messages.Text(c.text)), func(b messages.Block) bool { return b.Text == "" })
			require.Equal(t, want, withoutReplay(reply.Content))
			require.Equal(t, messages.Delta{Reasoning: c.reasoning, Text: c.text}, streamed)
		})

		reply, _ := ask(func(call *mock.Call) { call.Text("<think> is a tag, as is </") })
		assert.Equal(t, blocks(messages.Text("<think> is a tag, as is </")), reply.Content)
		reply, _ = ask(func(call *mock.Call) {
			call.Text("<think>on and on </")
			call.Truncate()
		})
		assert.Equal(t, blocks(reasoning("on and on </")), withoutReplay(reply.Content))
	})
}

func TestThinkTagsGoBackOnlyWithACall(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
			call.Text([]string{"<think>a</think>\n\nlooking", "<think>b</think>", "<think>c</think>done", "ok"}[call.N-1])
			if call.N < 3 {
				call.Tool("look", "{}")
			}
		}})
		model, request := server.Model("main", api), hello()
		for range 3 {
			continued(request, mustStream(t, model, request))
		}
		request.Messages = append(request.Messages, user(messages.Text("more")))
		mustStream(t, model, request)
		var said []string
		for _, message := range server.Requests()[3].Messages {
			if message.Role == messages.RoleAssistant {
				said = append(said, message.Reasoning+message.Text())
			}
		}
		assert.Equal(t, []string{"<think>a</think>\n\nlooking", "<think>b</think>", "done"}, said)
		assert.Equal(t, "looking", messages.TextOf(request.Messages[1].Content), "the request is not changed")
	})
}

func TestArgumentsArePassedOnAsTheyCome(t *testing.T) {
	const arguments = `{"at":"the sky"}`
	eachAPI(t, func(t *testing.T, api mock.API) {
		ask := scripted(t, api)
		for _, fragments := range [][]string{{`{"at":`, `"the`, ` sky"}`}, {"{}", `{"at":`, `"the sky"}`}, {`{"at":`, `{"at":"the`, arguments}} {
			_, streamed := ask(func(call *mock.Call) {
				call.ToolInFragments(mock.ToolCall{ID: "a", Name: "look", Arguments: arguments}, fragments...)
			})
			assert.Equal(t, arguments, streamed.Call.Arguments, fragments)
		}
	})
}

func TestArgumentsAreOneCallHoweverTheyAreSent(t *testing.T) {
	all := []string{`{"a":{"a":{"a":{}}}}`, `{"at":"{\"at\":{}"}`, `{"at":"` + strings.Repeat("x", 200) + `"}`}
	eachAPI(t, func(t *testing.T, api mock.API) {
		ask := scripted(t, api)
		check := func(t require.TestingT, arguments string, fragments ...string) {
			reply, _ := ask(func(call *mock.Call) {
				call.ToolInFragments(mock.ToolCall{ID: "a", Name: "look", Arguments: arguments}, fragments...)
			})
			require.Equal(t, blocks(toolCall("a", "look", arguments)), reply.Content)
		}
		rapid.Check(t, func(t *rapid.T) {
			arguments := rapid.SampledFrom(all).Draw(t, "arguments")
			var fragments []string
			if rapid.Bool().Draw(t, "placeholder") {
				fragments = append(fragments, "{}")
			}
			if rapid.Bool().Draw(t, "prefixes") {
				for _, to := range cuts(t, arguments) {
					fragments = append(fragments, arguments[:to])
				}
			} else {
				fragments = append(fragments, split(t, arguments)...)
			}
			check(t, arguments, fragments...)
		})
		// These pieces begin as prefixes would.
		check(t, all[0], `{"a":`, `{"a":`, `{"a":{}}`, `}}`)
		check(t, all[0], `{"a":`, `{"a":{"a":{}}}}`)

		reply, _ := ask(func(call *mock.Call) {
			call.ToolWithID("a", "look", "{}")
			call.ToolWithID("a", "look", `{"x":1}`)
			call.ToolWithID("b", "look", "{}")
		})
		assert.Equal(t, blocks(toolCall("a", "look", `{"x":1}`), toolCall("b", "look", "{}")), reply.Content)
	})
}
