package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

type (
	message struct {
		Role    string `json:"role"`
		Content any    `json:"content"`
	}
	imagePart struct {
		Type     string   `json:"type"`
		ImageURL imageURL `json:"image_url"`
	}
	imageURL struct {
		URL string `json:"url"`
	}
	modelRequest struct {
		Model    string    `json:"model"`
		Stream   bool      `json:"stream"`
		Messages []message `json:"messages"`
	}
	chunk struct {
		Choices []struct {
			Delta struct {
				Content string `json:"content"`
			} `json:"delta"`
		} `json:"choices"`
	}
	event struct {
		Type string    `json:"type"`
		Data eventData `json:"data"`
	}
	eventData struct {
		Text   string `json:"text,omitempty"`
		Reason string `json:"reason,omitempty"`
	}
)

// session trusts its caller to send one prompt at a time.
type session struct {
	*relay
	id string

	mu         sync.Mutex
	messages   []message
	encoded    []byte
	subscriber http.ResponseWriter
}

// add syncs a message, and returns how many there are.
func (s *session) add(m message) int {
	text := encode(m)
	s.journal.commit(s.id, text)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, m)
	switch {
	case !s.encodeOnce:
	case s.encoded == nil:
		s.encoded = encode(modelRequest{"bench", true, s.messages})
	default:
		s.encoded = fmt.Appendf(s.encoded[:len(s.encoded)-len("]}")], ",%s]}", text)
	}
	return len(s.messages)
}

func (s *session) request() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.encodeOnce {
		return s.encoded
	}
	return encode(modelRequest{"bench", true, s.messages})
}

func (s *session) turn() {
	response, err := s.client.Post(s.modelURL+"/chat/completions", "application/json", bytes.NewReader(s.request()))
	check(err)
	defer response.Body.Close()
	var text strings.Builder
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok || string(data) == "[DONE]" {
			continue
		}
		var c chunk
		check(json.Unmarshal(data, &c))
		if piece := c.Choices[0].Delta.Content; piece != "" {
			text.WriteString(piece)
			s.send(event{"assistant/delta", eventData{Text: piece}})
		}
	}
	check(lines.Err())
	s.add(message{Role: "assistant", Content: text.String()})
	s.send(event{"turn/end", eventData{Reason: "completed"}})
}

func (s *session) attach(w http.ResponseWriter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscriber = w; w != nil {
		w.(http.Flusher).Flush()
	}
}

func (s *session) send(e event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscriber != nil {
		fmt.Fprintf(s.subscriber, "event: %s\ndata: %s\n\n", e.Type, encode(e))
		s.subscriber.(http.Flusher).Flush()
	}
}
