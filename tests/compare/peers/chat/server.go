// Package chat is the least that a host of agent sessions can do, on the standard
// library alone. Each peer adds one way to make a turn durable, so that is all they differ in.
//
// It speaks as much of Troupe's HTTP API as the load uses. It checks nothing, keeps every
// conversation in memory as the bytes of its request, and is never restarted. A failure ends
// the process, so that none can pass for a cheap turn.
package chat

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
)

var (
	modelURL = flag.String("model", "", "the base URL of a Chat Completions service")
	toolURL  = flag.String("tool", "", "the URL of an MCP server with the tool read, if the model is to have it")

	sessions struct {
		sync.Mutex
		byID map[string]*Session
	}
)

// Prompt is a user's message, which begins a turn.
type Prompt struct {
	Session string
	// Turn counts from 0.
	Turn    int
	Message json.RawMessage
}

// Serve serves on a free loopback port. start must return once the prompt is durable,
// and see to it that [Answer] is called with it.
func Serve(start func(Prompt)) {
	sessions.byID = map[string]*Session{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(err)
	http.HandleFunc("POST /v1/sessions", create)
	http.HandleFunc("GET /v1/sessions/{id}/events", subscribe)
	http.HandleFunc("POST /v1/sessions/{id}/prompt", func(w http.ResponseWriter, request *http.Request) {
		s := find(request.PathValue("id"))
		start(Prompt{Session: s.id, Turn: int(s.prompts.Add(1) - 1), Message: userMessage(request)})
		reply(w, http.StatusAccepted, struct{}{})
	})
	fmt.Printf("listening on http://%s\n", listener.Addr())
	Check(http.Serve(listener, nil))
}

// Check ends the process on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func find(id string) *Session {
	sessions.Lock()
	defer sessions.Unlock()
	return sessions.byID[id]
}

func create(w http.ResponseWriter, request *http.Request) {
	var body struct{ System string }
	Check(json.NewDecoder(request.Body).Decode(&body))
	s := newSession(body.System)
	sessions.Lock()
	s.id = strconv.Itoa(len(sessions.byID))
	sessions.byID[s.id] = s
	sessions.Unlock()
	reply(w, http.StatusCreated, map[string]string{"id": s.id})
}

func userMessage(request *http.Request) []byte {
	var body struct {
		Content []struct{ Type, Text, MediaType, Data string }
	}
	Check(json.NewDecoder(request.Body).Decode(&body))
	if body.Content[0].Type != "image" {
		return encode(message{Role: "user", Content: body.Content[0].Text})
	}
	var parts []any
	for _, part := range body.Content {
		url := "data:" + part.MediaType + ";base64," + part.Data
		parts = append(parts, map[string]any{"type": "image_url", "image_url": map[string]string{"url": url}})
	}
	return encode(message{Role: "user", Content: parts})
}

func subscribe(w http.ResponseWriter, request *http.Request) {
	s := find(request.PathValue("id"))
	w.Header().Set("Content-Type", "text/event-stream")
	s.subscriber.attach(w)
	<-request.Context().Done()
	s.subscriber.attach(nil)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body))
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	Check(err)
	return text
}
