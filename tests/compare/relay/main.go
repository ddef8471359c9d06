// Relay is the least that a durable session host can do, as a floor to measure
// Troupe against. It uses the standard library alone.
//
// It syncs a message before it acknowledges it, sends the conversation to the
// model, forwards each chunk to the subscriber, and syncs the reply before it
// ends the turn. It checks nothing, and never reads its log.
package main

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

type relay struct {
	modelURL string
	// encodeOnce keeps each conversation as the bytes of its request.
	encodeOnce bool
	client     *http.Client
	journal    *journal

	mu       sync.Mutex
	sessions map[string]*session
}

func main() {
	r := &relay{
		client:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 16, DisableCompression: true}},
		sessions: map[string]*session{},
	}
	path := flag.String("log", "relay.log", "the file to append to")
	flag.StringVar(&r.modelURL, "model", "", "the base URL of a Chat Completions service")
	flag.BoolVar(&r.encodeOnce, "encode-once", false, "encode each message once, and not for each request")
	flag.Parse()

	var err error
	r.journal, err = openJournal(*path)
	check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	http.HandleFunc("POST /v1/sessions", r.create)
	http.HandleFunc("POST /v1/sessions/{id}/prompt", r.prompt)
	http.HandleFunc("GET /v1/sessions/{id}/events", r.subscribe)
	fmt.Printf("listening on http://%s\n", listener.Addr())
	check(http.Serve(listener, nil))
}

// check ends the process, so that no failure can pass for a cheap turn.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (r *relay) session(request *http.Request) *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sessions[request.PathValue("id")]
}

func (r *relay) create(w http.ResponseWriter, request *http.Request) {
	var body struct{ System string }
	check(json.NewDecoder(request.Body).Decode(&body))
	s := &session{relay: r}
	r.mu.Lock()
	s.id = strconv.Itoa(len(r.sessions))
	r.sessions[s.id] = s
	r.mu.Unlock()
	s.add(message{Role: "system", Content: body.System})
	reply(w, http.StatusCreated, map[string]string{"id": s.id})
}

func (r *relay) prompt(w http.ResponseWriter, request *http.Request) {
	var body struct {
		Content []struct{ Type, Text, MediaType, Data string }
	}
	check(json.NewDecoder(request.Body).Decode(&body))
	user := message{Role: "user", Content: body.Content[0].Text}
	if body.Content[0].Type == "image" {
		var parts []imagePart
		for _, part := range body.Content {
			parts = append(parts, imagePart{"image_url", imageURL{"data:" + part.MediaType + ";base64," + part.Data}})
		}
		user.Content = parts
	}
	s := r.session(request)
	seq := s.add(user)
	go s.turn()
	reply(w, http.StatusAccepted, struct {
		Seq int `json:"seq"`
	}{seq})
}

func (r *relay) subscribe(w http.ResponseWriter, request *http.Request) {
	s := r.session(request)
	w.Header().Set("Content-Type", "text/event-stream")
	s.attach(w)
	<-request.Context().Done()
	s.attach(nil)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body))
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	check(err)
	return text
}
