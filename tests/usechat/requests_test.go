package usechat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

const chatPath = "/v1/agents/support/chat"

// fetch posts a body, or gets if there is none.
func fetch(t testing.TB, h *harness.Host, token, path, body string) (status int, answer string) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(t.Context(), method, h.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := h.HTTP.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func userMessage(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"role":"user","parts":[{"type":"text","text":%q}]}`, id, text)
}

func submission(chatID string, history ...string) string {
	return fmt.Sprintf(`{"id":%q,"messages":[%s],"trigger":"submit-message"}`, chatID, strings.Join(history, ","))
}

var parrot = mock.Options{Handler: func(call *mock.Call) { call.Text("re: ", call.LastText()) }}

func TestRequestsWithoutTheSDK(t *testing.T) {
	t.Parallel()
	h, model := serve(t, parrot)
	ann, bob, hello := tokenFor(t, h, "ann"), tokenFor(t, h, "bob"), userMessage("m", "hello")
	own := h.NewSession(messages.CreateRequest{User: "ann", Agent: "support"})
	other := h.NewSession(messages.CreateRequest{User: "ann", Agent: "clerk"})

	for range 2 {
		_, stream := fetch(t, h, ann, chatPath, submission(own.ID, hello))
		require.Contains(t, stream, `hello"}`)
		require.True(t, strings.HasSuffix(stream, "data: [DONE]\n\n"))
	}
	require.Len(t, model.Requests(), 1, "a repeat gets the same reply")

	for _, c := range []struct {
		token, path, body string
		status            int
		says              string
	}{
		{bob, chatPath, submission(own.ID, hello), 404, "session/not-found"},
		{bob, chatPath + "/" + own.ID, "", 404, "session/not-found"},
		{bob, chatPath + "/" + own.ID + "/stream", "", 404, "session/not-found"},
		{bob, chatPath + "/" + own.ID + "/stop", "{}", 404, "session/not-found"},
		{bob, chatPath + "/" + own.ID + "/steer", `{"id":"s","parts":[{"type":"text","text":"x"}]}`, 404, "session/not-found"},
		{bob, "/v1/sessions/" + own.ID + "/rewind", `{"messageId":"x"}`, 404, "session/not-found"},
		{ann, chatPath, submission(other.ID, hello), 404, "no chat of the agent"},
		{ann, "/v1/agents/clerk/chat", submission("c", hello), 403, "this user's agents"},
		{ann, chatPath + "/unused", "", 200, `{"messages":[],`},
		{ann, chatPath + "/unused/stream", "", 204, ""},
		{ann, chatPath, submission("", hello), 422, "the chat's id"},
		{ann, chatPath, submission("c"), 422, "messages is empty"},
		{ann, chatPath, submission("c", userMessage("", "x")), 422, "the message's id"},
		{ann, chatPath, submission("c", userMessage("m", " ")), 422, "not blank"},
		{ann, chatPath, submission("c", `{"id":"m","role":"system","parts":[]}`), 422, "must be the user's"},
		{ann, chatPath, submission("c", `{"id":"m","role":"user","parts":[{"type":"data-x","data":1}]}`), 422, "data-x"},
		{ann, chatPath, submission("c", `{"id":"m","role":"user","parts":[{"type":"text","text":"x","providerMetadata":{}}]}`), 422, "providerMetadata"},
		{ann, chatPath, submission("c", `{"id":"m","role":"user","parts":[{"type":"text","text":"x"}],"experimental_attachments":[]}`), 422, "experimental_attachments"},
		{ann, chatPath, submission("c", `{"id":"m","role":"user","parts":[{"type":"text","text":"x"}],"metadata":7}`), 422, "must be a JSON object"},
		{ann, chatPath, submission(own.ID, `{"id":"x","role":"assistant","parts":[]}`), 404, "no reply"},
		{ann, chatPath, submission(own.ID, userMessage("m", "another text")), 409, "rpcId"},
		{ann, chatPath, `{"id":"c","messages":[` + hello + `],"model":"big"}`, 422, "unknown field"},
		{ann, chatPath, `{"id":"c","messages":[` + hello + `],"trigger":"x"}`, 422, "trigger"},
		{ann, chatPath, `{"id":"c","messages":[` + hello + `],"messageId":"earlier"}`, 422, "messageId is"},
		{ann, chatPath, `{"id":"c","messages":7}`, 422, "must be an array"},
		{ann, chatPath, `{"id":"c","messages":[` + hello, 400, "not JSON"},
		{ann, chatPath, submission("long", strings.Repeat(`{"id":"m","role":"user","parts":[],"metadata":1,"own":2},`, 2*messages.MaxParts)+hello), 200, "[DONE]"},
	} {
		status, answer := fetch(t, h, c.token, c.path, c.body)
		assert.Equal(t, c.status, status, "%s %.200s: %s", c.path, c.body, answer)
		assert.Contains(t, answer, c.says)
	}

	for i := range 5 {
		own.Ask(harness.Text(fmt.Sprint(i)))
	}
	var texts []string
	for before, more := "", true; more; more = before != "" {
		var page struct {
			Messages []struct{ Parts []struct{ Text string } }
			Before   string
		}
		_, answer := fetch(t, h, ann, chatPath+"/"+own.ID+"?limit=3&before="+before, "")
		require.NoError(t, json.Unmarshal([]byte(answer), &page))
		var joined []string
		for _, message := range page.Messages {
			joined = append(joined, message.Parts[len(message.Parts)-1].Text)
		}
		texts, before = append(joined, texts...), page.Before
	}
	require.Equal(t, "hello,re: hello,0,re: 0,1,re: 1,2,re: 2,3,re: 3,4,re: 4", strings.Join(texts, ","))
}
