// Clienttool declares a tool over HTTP and answers the model's calls of it. It uses
// only the standard library, so it translates directly into any other language.
//
//	export TROUPE_TOKEN=$(openssl rand -hex 16)
//	troupe serve --model PROVIDER/NAME &
//	go run ./examples/clienttool
//
// The host's echo model calls no tools; with it, this prints only the echo.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

type object = map[string]any

var (
	server = flag.String("server", "http://127.0.0.1:7411", "the host's `URL`")
	clock  = object{
		"name": "local_time", "description": "The time on the user's computer.", "readOnly": true,
		"inputSchema": object{"type": "object", "properties": object{}},
	}
)

// event has the members that this client reads, of all types of event.
type event struct {
	Type string
	Data struct {
		QuestionID, Name, Reason string
		Content                  []struct{ Type, Text string }
		Error                    struct{ Message string }
	}
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	// With no allowed tools of the host's, every question is a call of ours.
	id, err := post("/v1/sessions", object{"tools": []object{clock}, "allowedTools": []string{}})
	if err != nil {
		return err
	}
	session := "/v1/sessions/" + id
	if _, err := post(session+"/prompt", object{"content": text("What time is it here?")}); err != nil {
		return err
	}
	stream, err := request(http.MethodGet, session+"/events", "text/event-stream", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return err
		}
		if data, found := strings.CutPrefix(line, "data:"); found {
			if ended, err := handle(session, data); ended || err != nil {
				return err
			}
		}
	}
}

func handle(session, data string) (ended bool, err error) {
	var e event
	if err := json.Unmarshal([]byte(data), &e); err != nil {
		return false, err
	}
	switch e.Type {
	case "question/asked":
		fmt.Println("tool:", e.Data.Name)
		_, err = post(session+"/questions/"+e.Data.QuestionID, object{"content": text(time.Now().Format(time.RFC1123))})
	case "assistant/message":
		for _, block := range e.Data.Content {
			if block.Type == "text" {
				fmt.Println("model:", block.Text)
			}
		}
	case "turn/end":
		if e.Data.Reason != "completed" {
			err = fmt.Errorf("the turn ended: %s", cmp.Or(e.Data.Error.Message, e.Data.Reason))
		}
		return true, err
	}
	return false, err
}

func text(s string) []object { return []object{{"type": "text", "text": s}} }

// post returns the id in the answer, if it has one.
func post(path string, body object) (string, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return "", err
	}
	answer, err := request(http.MethodPost, path, "application/json", encoded)
	if err != nil {
		return "", err
	}
	defer answer.Close()
	var made struct{ ID string }
	err = json.NewDecoder(answer).Decode(&made)
	return made.ID, err
}

func request(method, path, accept string, body []byte) (io.ReadCloser, error) {
	r, err := http.NewRequest(method, *server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+os.Getenv("TROUPE_TOKEN"))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusBadRequest {
		defer response.Body.Close()
		problem, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s", method, path, problem)
	}
	return response.Body, nil
}
