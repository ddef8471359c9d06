package actors_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func TestNoToolCanFailASession(t *testing.T) {
	type arguments struct {
		How string `json:"how"`
	}
	stuck := make(chan struct{})
	defer close(stuck)
	tool, err := registry.NewTool("act", "Acts.", func(_ context.Context, _ registry.ToolCall, in arguments) (any, error) {
		switch in.How {
		case "error":
			return nil, errors.New("no luck")
		case "panic":
			panic("boom")
		case "exit":
			runtime.Goexit()
		case "huge":
			return strings.Repeat("é", 1<<20), nil
		case "binary":
			return "a\xff\x00b", nil
		case "nothing":
			return " ", nil
		}
		return map[string]int{"n": 1}, nil
	})
	require.NoError(t, err)
	hangs := registry.Tool{
		ToolSpec: messages.ToolSpec{Name: "hang"}, Timeout: time.Millisecond,
		Run: func(context.Context, registry.ToolCall) (registry.ToolOutput, error) {
			<-stuck
			return registry.ToolOutput{}, nil
		},
	}
	cases := []struct {
		name, arguments string
		code            messages.ToolCode
		text            string
	}{
		{"act", `{"how":"well"}`, "", `{"n":1}`},
		{"act", `{"how":"error"}`, messages.ToolFailed, "no luck"},
		{"act", `{"how":"panic"}`, messages.ToolPanicked, "boom"},
		{"act", `{"how":"exit"}`, messages.ToolPanicked, "exited"},
		{"act", `{"how":"huge"}`, "", "é\n[The file goes on. "},
		{"act", `{"how":"binary"}`, "", "a\ufffd\x00b"},
		{"act", `{"how":"nothing"}`, "", "no output"},
		{"act", `{"how":1}`, messages.ToolInvalidArguments, "how"},
		{"act", `{"how":`, messages.ToolInvalidArguments, "JSON"},
		{"missing", `{}`, messages.ToolUnknown, "missing"},
		{"hang", `{}`, messages.ToolTimedOut, "1ms"},
		{"act", `{"how":"well"}`, messages.ToolAbortedBeforeDispatch, "an earlier one timed out"},
	}
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{Tools: []registry.Tool{tool, hangs}})
	accepted := r.Send(rig.TextPart("go"))
	call := server.Next()
	var ids []string
	for _, c := range cases {
		ids = append(ids, call.Tool(c.name, c.arguments))
	}
	call.Finish()

	call = server.Next()
	codes := map[string]messages.ToolCode{}
	for _, result := range rig.Logged[*messages.ToolResult](r, r.ID) {
		codes[result.CallID] = result.Code
	}
	for i, result := range call.Results() {
		require.Equal(t, ids[i], result.CallID)
		require.Contains(t, result.Text(), cases[i].text)
		require.Equal(t, cases[i].code, codes[ids[i]], cases[i].arguments)
	}
	call.Reply("done")
	require.Equal(t, messages.EndCompleted, r.Wait(accepted).Reason)
}

func TestABadImageFromAToolIsANoteBesideTheGoodOnes(t *testing.T) {
	mislabelled := rig.ImagePart(mock.PNG(1))
	mislabelled.MediaType = "image/jpeg"
	untyped := rig.ImagePart(mock.PNG(2))
	untyped.MediaType = ""
	tool, err := registry.NewTool("shoot", "Takes screenshots.", func(context.Context, registry.ToolCall, struct{}) (registry.ToolOutput, error) {
		return registry.ToolOutput{Content: []messages.Part{mislabelled, rig.ImagePart(mock.PNG(3)[:40]), rig.ImagePart(nil), untyped}}, nil
	})
	require.NoError(t, err)
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{Tools: []registry.Tool{tool}})
	r.Send(rig.TextPart("go"))
	call := server.Next()
	call.Tool("shoot", "{}")
	call.Finish()

	call = server.Next()
	require.Len(t, call.Images(), 2)
	require.Equal(t, mock.PNG(1), call.Images()[0].Data)
	require.Equal(t, mock.PNG(2), call.Images()[1].Data)
	require.Regexp(t, `(?s)INVALID_IMAGE\).*INVALID_IMAGE_BASE64`, call.Results()[0].Text())
	_, data, err := r.Attachment(r.Ctx, r.ID, messages.ImagesOf(rig.First[*messages.ToolResult](r).Content)[0].AttachmentID)
	require.NoError(t, err)
	require.Equal(t, mock.PNG(1), data)
}

func TestDataInAToolsTextPartIsNotLostInSilence(t *testing.T) {
	tool, err := registry.NewTool("shoot", "Takes screenshots.", func(context.Context, registry.ToolCall, struct{}) (registry.ToolOutput, error) {
		return registry.ToolOutput{Content: []messages.Part{{Text: "caption", Bytes: mock.PNG(1)}}}, nil
	})
	require.NoError(t, err)
	server := mock.New(t, mock.Options{})
	rig.New(t, server, troupe.Options{Tools: []registry.Tool{tool}}).Send(rig.TextPart("go"))
	call := server.Next()
	call.Tool("shoot", "{}")
	call.Finish()
	require.Regexp(t, `(?s)caption.*its type is not "image"`, server.Next().Results()[0].Text())
}

func TestAClaimThatIsRepeatedAfterItsLeaseIsRefused(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	_, err := r.Update(r.Ctx, r.ID, messages.UpdateRequest{Tools: &[]messages.ToolSpec{{Name: "pay"}}})
	require.NoError(t, err)
	accepted := r.Send(rig.TextPart("go"))
	call := server.Next()
	call.Tool("pay", "{}")
	call.Finish()
	question, claim := r.Wait(accepted).Questions[0], messages.ClaimRequest{RPCID: "once", LeaseSeconds: 2}
	_, err = r.Claim(r.Ctx, r.ID, question.QuestionID, claim)
	require.NoError(t, err)

	server.Next().Reply("done")
	_, err = r.Claim(r.Ctx, r.ID, question.QuestionID, claim)
	require.ErrorContains(t, err, "has run out")
}
