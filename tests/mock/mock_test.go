package mock_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/mock"
)

func valid() *messages.ModelRequest {
	call := func(id string) messages.Block {
		return messages.Block{Type: messages.BlockToolCall, CallID: id, Name: "look", Arguments: "{}"}
	}
	return &messages.ModelRequest{
		Tools:  []messages.ToolSpec{{Name: "look"}},
		Images: map[string][]byte{"one": mock.PNG(1)},
		Messages: []messages.ModelMessage{
			{Role: messages.RoleUser, Content: []messages.Block{messages.Text("hi"), messages.Image(messages.Ref{AttachmentID: "one", MediaType: "image/png"})}},
			{Role: messages.RoleAssistant, Content: []messages.Block{call("a"), call("b")}},
			{Role: messages.RoleTool, CallID: "a", Content: []messages.Block{messages.Text("A")}},
			{Role: messages.RoleTool, CallID: "b", Content: []messages.Block{messages.Text("B")}},
			{Role: messages.RoleUser, Content: []messages.Block{messages.Text("steer")}},
		},
	}
}

func TestInvalidProjectionsAreRefused(t *testing.T) {
	type request = *messages.ModelRequest
	faults := map[string]func(request){
		"no messages":           func(r request) { r.Messages = nil },
		"an assistant first":    func(r request) { r.Messages = r.Messages[1:] },
		"an assistant last":     func(r request) { r.Messages[4].Role = messages.RoleAssistant },
		"a missing result":      func(r request) { r.Messages = r.Messages[:3] },
		"a result with no call": func(r request) { r.Messages[1].Content = r.Messages[1].Content[:1] },
		"a steer among results": func(r request) { r.Messages[3], r.Messages[4] = r.Messages[4], r.Messages[3] },
		"results out of order":  func(r request) { r.Messages[2], r.Messages[3] = r.Messages[3], r.Messages[2] },
		"a repeated id":         func(r request) { r.Messages[1].Content[1].CallID, r.Messages[3].CallID = "a", "a" },
		"an odd id":             func(r request) { r.Messages[1].Content[1].CallID, r.Messages[3].CallID = "b:1", "b:1" },
		"a list as arguments":   func(r request) { r.Messages[1].Content[0].Arguments = "[]" },
		"blank text":            func(r request) { r.Messages[4].Content[0].Text = " \n" },
		"no content":            func(r request) { r.Messages[0].Content = nil },
		"a missing image":       func(r request) { r.Images = nil },
		"a mislabelled image":   func(r request) { r.Messages[0].Content[1].Attachment.MediaType = "image/jpeg" },
		"a WebP": func(r request) {
			r.Images["one"], r.Messages[0].Content[1].Attachment.MediaType = []byte("RIFF0000WEBP"), "image/webp"
		},
		"an odd tool name": func(r request) { r.Tools[0].Name = "a.b" },
		"a repeated tool":  func(r request) { r.Tools = append(r.Tools, r.Tools[0]) },
		"too many images": func(r request) {
			for range 100 {
				r.Messages[0].Content = append(r.Messages[0].Content, r.Messages[0].Content[1])
			}
		},
	}
	for _, api := range mock.APIs {
		_, err := mock.Validate(api, valid())
		require.NoError(t, err)
		for name, spoil := range faults {
			r := valid()
			spoil(r)
			_, err := mock.Validate(api, r)
			assert.Error(t, err, "%s: %s", api, name)
		}
	}
}

func TestInvalidBodiesAreRefused(t *testing.T) {
	image := `[{"type":"image_url","image_url":{"url":"data:image/png;base64,` + base64.StdEncoding.EncodeToString(mock.PNG(1)) + `"}}]`
	const mark = `,"cache_control":{"type":"ephemeral"}`
	for api, edits := range map[mock.API][][2]string{
		mock.OpenAI: {
			{`"stream":true`, `"stream":true,"colour":1`}, {`"stream":true`, `"stream":false`}, {`"model":"mock"`, `"model":"gpt-5","max_tokens":9`},
			{`"content":"A"`, `"content":` + image}, {`"steer"`, "\"st\xffeer\""}, {`"role":"user"`, `"role":"user","cache":1`},
		},
		mock.Anthropic: {
			{`"max_tokens":8192,`, ""}, {`"max_tokens":8192`, `"max_tokens":2000,"thinking":{"type":"enabled","budget_tokens":2000}`},
			{`"input":{}`, `"input":{}` + mark}, {`[{"type":"tool_use"`, `[{"type":"thinking","thinking":"hm","signature":""},{"type":"tool_use"`},
		},
		mock.Responses: {
			{`"strict":false,`, ""}, {`{"type":"function_call",`, `{"type":"reasoning","id":"rs_1","summary":[]},{"type":"function_call",`},
			{`{"role":"user","content":"steer"}`, `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"e"},{"role":"user","content":"steer"}`},
		},
	} {
		request, err := mock.Validate(api, valid())
		require.NoError(t, err)
		for _, edit := range edits {
			_, err := mock.Parse(api, []byte(strings.ReplaceAll(string(request.Body), edit[0], edit[1])))
			assert.Error(t, err, "%s: %s", api, edit[1])
		}
	}
}

// witness records the failures that a server reports.
type witness struct {
	testing.TB
	failures chan string
}

func (w witness) Errorf(format string, args ...any) { w.failures <- fmt.Sprintf(format, args...) }

func TestAServerFailsItsTestForForeignReasoning(t *testing.T) {
	for _, api := range []mock.API{mock.Anthropic, mock.Responses} {
		w := witness{t, make(chan string, 1)}
		server := mock.New(w, mock.Options{Handler: func(call *mock.Call) {
			call.Reason("hm")
			call.Text("yes")
		}})
		request, ignore := valid(), func(messages.Delta) {}
		reply, err := server.Model("one", api).Provider.Stream(t.Context(), request, ignore)
		require.NoError(t, err)
		request.Messages = append(request.Messages, messages.ModelMessage{Role: messages.RoleAssistant, Content: reply.Content}, request.Messages[4])
		_, _ = server.Model("other", api).Provider.Stream(t.Context(), request, ignore)
		assert.Contains(t, <-w.failures, "not this model's")
	}
}

func TestAClientThatDiesMidRequestIsNoFault(t *testing.T) {
	server := mock.New(t, mock.Options{})
	conn, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "POST /v1/messages HTTP/1.1\r\nHost: mock\r\nContent-Length: 99\r\n\r\n{")
	require.NoError(t, err)
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	_, _ = io.ReadAll(conn)
	assert.Zero(t, server.Count())
}

func TestStepByStepAndForgetting(t *testing.T) {
	server := mock.New(t, mock.Options{Forget: true})
	model, done := server.Model("main", mock.OpenAI), make(chan error)
	go func() {
		_, err := model.Provider.Stream(t.Context(), valid(), func(messages.Delta) {})
		done <- err
	}()
	call := server.Next()
	assert.Equal(t, "steer", call.LastText())
	assert.Len(t, call.Fresh(), 3)
	assert.Equal(t, []string{"look"}, call.ToolNames())
	call.Reply("done")
	call.Fail(http.StatusInternalServerError, "too late to count")
	require.NoError(t, <-done)
	assert.Equal(t, 1, server.Count())
	assert.Empty(t, server.Requests())
}
