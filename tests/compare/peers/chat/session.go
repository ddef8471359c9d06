package chat

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

type (
	message struct {
		Role    string `json:"role"`
		Content any    `json:"content"`
		Calls   []call `json:"tool_calls,omitempty"`
		CallID  string `json:"tool_call_id,omitempty"`
	}
	call struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	}
	chunk struct {
		Choices []struct {
			Delta struct {
				Content string `json:"content"`
				Calls   []call `json:"tool_calls"`
			} `json:"delta"`
		} `json:"choices"`
	}
)

const (
	tools      = `"tools":[{"type":"function","function":{"name":"files__read","parameters":{"type":"object"}}}],`
	requestEnd = "]}"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 16, DisableCompression: true}}

// Session trusts its caller to send one prompt at a time.
type Session struct {
	id         string
	prompts    atomic.Int64
	subscriber subscriber
	// request is the next request to the model, and answered the number of turns in it.
	request  []byte
	answered int
}

func newSession(system string) *Session {
	offered := ""
	if *toolURL != "" {
		offered = tools
	}
	first := encode(message{Role: "system", Content: system})
	return &Session{request: fmt.Appendf(nil, `{"model":"bench","stream":true,%s"messages":[%s%s`, offered, first, requestEnd)}
}

func (s *Session) add(message []byte) {
	s.request = append(s.request[:len(s.request)-len(requestEnd)], ',')
	s.request = append(append(s.request, message...), requestEnd...)
}

// Durably does a model call or a tool call, and returns the message that it made once that is durable.
type Durably func(step func() []byte) []byte

// Answer calls the model and its tools until a reply has no calls. It returns the
// turn's messages, with a comma before each.
func Answer(prompt Prompt, durably Durably) []byte {
	s := find(prompt.Session)
	if prompt.Turn != s.answered {
		Check(errors.New("an engine replayed a turn, which no run that is measured should need"))
	}
	s.answered++
	start := len(s.request) - len(requestEnd)
	s.add(prompt.Message)
	for {
		reply := durably(s.callModel)
		s.add(reply)
		calls := callsOf(reply)
		if len(calls) == 0 {
			added := s.request[start : len(s.request)-len(requestEnd)]
			s.subscriber.send(event{"assistant/message", reply}, event{"turn/end", []byte(`{"reason":"completed"}`)})
			return added
		}
		s.subscriber.send(event{"assistant/message", reply})
		for _, c := range calls {
			result := durably(func() []byte { return callTool(c) })
			s.add(result)
			s.subscriber.send(event{"tool/result", result})
		}
	}
}

func callsOf(reply []byte) []call {
	var decoded struct {
		Calls []call `json:"tool_calls"`
	}
	if bytes.Contains(reply, []byte(`"tool_calls"`)) {
		Check(json.Unmarshal(reply, &decoded))
	}
	return decoded.Calls
}

func (s *Session) callModel() []byte {
	body := post(*modelURL+"/chat/completions", s.request)
	defer body.Close()
	var (
		text  strings.Builder
		calls []call
	)
	lines := bufio.NewScanner(&joiner{body: body, to: &s.subscriber})
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok || string(data) == "[DONE]" {
			continue
		}
		var c chunk
		Check(json.Unmarshal(data, &c))
		delta := c.Choices[0].Delta
		// The mock sends each call whole.
		calls = append(calls, delta.Calls...)
		if delta.Content != "" {
			s.subscriber.hold(text.Len(), delta.Content)
			text.WriteString(delta.Content)
		}
	}
	Check(lines.Err())
	s.subscriber.send()
	return encode(message{Role: "assistant", Content: text.String(), Calls: calls})
}

func callTool(c call) []byte {
	const request = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":%s}}`
	body := post(*toolURL, fmt.Appendf(nil, request, c.Function.Arguments))
	defer body.Close()
	text, err := io.ReadAll(body)
	Check(err)
	var answer struct {
		Result struct {
			// The text goes on to the model as it is, still quoted.
			Content []struct{ Text json.RawMessage }
		}
	}
	Check(json.Unmarshal(text, &answer))
	return fmt.Appendf(nil, `{"role":"tool","tool_call_id":%s,"content":%s}`, encode(c.ID), []byte(answer.Result.Content[0].Text))
}

func post(url string, body []byte) io.ReadCloser {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	Check(err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := client.Do(request)
	Check(err)
	if response.StatusCode != http.StatusOK {
		Check(fmt.Errorf("%s answered %s", url, response.Status))
	}
	return response.Body
}
