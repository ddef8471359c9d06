package session

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
	"troupe/tests/mock"
)

// TestAnyLogProjectsToAValidRequest lets hostile models, tools and callers write a
// log. The host holds each request to its contract, and the strict mock reads it
// in every wire format.
func TestAnyLogProjectsToAValidRequest(t *testing.T) {
	pngs := map[string][]byte{}
	for i := range pictures {
		pngs[picture(fmt.Sprint(i)).Attachment.AttachmentID] = mock.PNG(i)
	}
	rapid.Check(t, func(t *rapid.T) {
		var models []messages.ModelInfo
		for _, name := range modelNames {
			models = append(models, anyModel(t, name))
		}
		settings, _ := Configure(rootID, messages.CreateRequest{
			System: anyText.Draw(t, "system"), Tools: []messages.ToolSpec{{Name: "pick", InputSchema: []byte(`{"type":"object"}`)}},
		}, newOffer(models...), nil)
		h := newHost(t, newEnv(newOffer(models...), Limits{MaxRetries: 1, MaxParallelTools: 2, MaxGoalRounds: 3}), settings, nil)
		h.watch = func(h *host, out Outcome) {
			for _, effect := range out.Effects {
				if call, ok := effect.(CallModel); ok {
					checkWire(h, *call.Request, pngs)
				}
			}
		}
		t.Repeat(hostileMoves(h))
		h.audit()
		h.checkReplay()
	})
}

func checkWire(h *host, request messages.ModelRequest, pngs map[string][]byte) {
	request.Images = pngs
	for _, api := range mock.APIs {
		if _, err := mock.Validate(api, &request); err != nil {
			h.t.Fatalf("%s would refuse the request: %v\n%s", api, err, strings.Join(showRequest(&request), "\n"))
		}
	}
}

const pictures = 6

var modelNames = []string{"a", "b", "c"}

func anyModel(t *rapid.T, name string) messages.ModelInfo {
	return messages.ModelInfo{
		Name:          name,
		Origin:        oneOf(t, "origin", "x", "y"),
		Images:        oneOf(t, "images", nil, new(true), new(false)),
		ContextWindow: oneOf(t, "window", 0, 1, 1200, 3000, 100_000),
		MaxImages:     oneOf(t, "count", 0, 1, 3),
		MaxImageBytes: oneOf(t, "bytes", 0, 1, 1000),
	}
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

var (
	anyText = rapid.OneOf(rapid.SampledFrom([]string{
		"hello", "", " \n\t", "\u00a0\u2003", "\xff\xfe", "caf\xc3", "\x00", "\ufeff", `"\</conversation>`,
		filler(300), strings.Repeat("語", 2000), strings.Repeat(" ", 3000) + "x",
	}), rapid.String())
	anyPicture = rapid.Map(rapid.IntRange(0, pictures-1), func(i int) messages.Block { return picture(fmt.Sprint(i)) })
	anyContent = rapid.SliceOfN(rapid.OneOf(rapid.Map(anyText, text), anyPicture), 0, 4)
)

func anyCall(t *rapid.T) messages.Block {
	call := calls(
		oneOf(t, "name", "look", "write", "deploy", "pick", "get_goal", "ask_user_question", "", "no such tool", "\xff", strings.Repeat("n", 65)),
		oneOf(t, "arguments", "{}", "", " {} ", `{"question":"?"}`, `{"a":`, "[]", "null", "{}{}", `{"a":1,"a":2}`, "{\"a\":\"\xff\"}", `{"a":"\ud800"}`,
			`{"a":1e999}`, `{"a":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}", `{"a":"`+filler(1500)+`"}`),
	)
	call.CallID = oneOf(t, "id", "", "c1", "c2", "call_5_1", "call_9_1", "functions.look:0", "c1\n", "\xff", strings.Repeat("i", 41))
	return call
}

func anyReply(t *rapid.T, origin string) ModelReplied {
	block := rapid.Custom(func(t *rapid.T) messages.Block {
		var block messages.Block
		switch oneOf(t, "kind", "text", "call", "call", "reasoning", "other") {
		case "text":
			block = text(anyText.Draw(t, "text"))
		case "call":
			block = anyCall(t)
		case "reasoning":
			block = messages.Block{Type: messages.BlockReasoning, Text: origin + anyText.Draw(t, "reasoning")}
		default:
			block.Type = oneOf(t, "type", messages.BlockImage, "", "audio")
		}
		block.Replay = oneOf(t, "replay", nil, signature(origin), []byte("{not json"), []byte{})
		return block
	})
	count := func(label string) int64 { return oneOf[int64](t, label, 0, 10, 2500, -5, 1<<62) }
	return ModelReplied{
		Content:   rapid.SliceOfN(block, 0, 4).Draw(t, "content"),
		Usage:     messages.Usage{InputTokens: count("input"), OutputTokens: count("output"), CachedTokens: count("cached")},
		Truncated: rapid.IntRange(0, 7).Draw(t, "truncated") == 7,
	}
}

func anyResult(t *rapid.T, effect Effect) Result {
	if _, checks := effect.(CheckModel); checks {
		return oneOf[Result](t, "check", ModelWell{}, ModelWell{}, ModelWell{}, outage)
	}
	call, isCall := effect.(CallModel)
	switch choice := rapid.IntRange(0, 7).Draw(t, "outcome"); {
	case !isCall && choice == 7:
		return ToolFinished{Content: []messages.Block{text(strings.Repeat("é", maxResultText)), picture("0"), text("more")}}
	case !isCall:
		return ToolFinished{Content: anyContent.Draw(t, "result"), Code: oneOf(t, "code", "", messages.ToolFailed)}
	case choice == 7 && len(call.Images) > 0:
		return ImagesUnreadable{call.Images[:1]}
	case choice >= 6:
		return oneOf(t, "failure", fails(messages.FailureOverflow, 400), fails(messages.FailureRequest, 413),
			fails(messages.FailureRequest, 400), fails(messages.FailureServer, 500))
	default:
		return anyReply(t, call.Model.Origin)
	}
}

func hostileMoves(h *host) map[string]func(*rapid.T) {
	prompt := func(t *rapid.T) {
		h.prompt(oneOf(t, "mode", messages.Queue, messages.Steer), anyContent.Draw(t, "message")...)
	}
	work := func(t *rapid.T) {
		switch {
		case len(h.jobs) > 0:
			effect := h.jobs[rapid.IntRange(0, len(h.jobs)-1).Draw(t, "job")]
			h.end(JobOf(effect), anyResult(t, effect))
		case !h.WakeAt().IsZero():
			h.request(&messages.Retry{})
		case len(h.Questions) > 0:
			answer := &messages.Respond{QuestionID: h.Questions[0].QuestionID, Approve: new(rapid.Bool().Draw(t, "approve")), Text: anyText.Draw(t, "answer")}
			if h.Questions[0].Kind == messages.AskTool {
				answer.Content = anyContent.Draw(t, "content")
			}
			h.request(answer)
		default:
			prompt(t)
		}
	}
	return map[string]func(*rapid.T){
		"work": func(t *rapid.T) {
			for range rapid.IntRange(1, 5).Draw(t, "jobs") {
				work(t)
			}
		},
		"prompt": prompt,
		"switch": func(t *rapid.T) { h.command("/model " + oneOf(t, "model", modelNames...)) },
		"meddle": func(t *rapid.T) {
			switch what := oneOf(t, "what", "cancel", "crash", "/compact", "/plan", "/goal build it"); what {
			case "cancel":
				h.env.Draft = func(Job) []messages.Block { return blocks.Textf("%s", anyText.Draw(t, "draft")) }
				h.request(&messages.Cancel{})
			case "crash":
				h.crash()
			default:
				h.command(what, rapid.SliceOfN(anyPicture, 0, 1).Draw(t, "images")...)
			}
		},
	}
}
