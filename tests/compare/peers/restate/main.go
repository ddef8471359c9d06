// Restate runs each session as a virtual object of Restate, and each model call and tool call as a durable step.
//
// A turn's messages go into one new key of the object's state, which is lazy, so the
// conversation is neither rewritten nor sent with each turn. No finished journal is kept.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"

	"troupe/tests/compare/peers/chat"
)

func turn(ctx restate.ObjectContext, prompt chat.Prompt) (restate.Void, error) {
	messages := chat.Answer(prompt, func(step func() []byte) []byte {
		message, err := restate.Run(ctx, func(restate.RunContext) ([]byte, error) { return step(), nil }, restate.WithBinary)
		chat.Check(err)
		return message
	})
	restate.Set(ctx, strconv.Itoa(prompt.Turn), messages, restate.WithBinary)
	return restate.Void{}, nil
}

// serveObject returns the URL at which Restate's server can invoke the object.
func serveObject() string {
	object := restate.NewObject("chat", restate.WithEnableLazyState(true), restate.WithJournalRetention(0)).
		Handler("turn", restate.NewObjectHandler(turn))
	problems := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})
	handler, err := server.NewRestate().WithLogger(problems, true).Bind(object).Handler()
	chat.Check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	chat.Check(err)
	endpoint := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	endpoint.Protocols.SetUnencryptedHTTP2(true)
	go func() { chat.Check(endpoint.Serve(listener)) }()
	return "http://" + listener.Addr().String()
}

// poster returns a function that posts JSON to one of the server's sockets.
func poster(socket string) func(path string, value any) error {
	client := &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 1 << 16,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	return func(path string, value any) error {
		body, err := json.Marshal(value)
		chat.Check(err)
		response, err := client.Post("http://restate"+path, "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s answered %s: %s", path, response.Status, answer)
		}
		return err
	}
}

func main() {
	sockets := flag.String("sockets", "", "the folder in which Restate's server has, or will soon have, its sockets")
	flag.Parse()
	admin, ingress := poster(filepath.Join(*sockets, "admin.sock")), poster(filepath.Join(*sockets, "ingress.sock"))
	deployment := map[string]string{"uri": serveObject()}
	for deadline := time.Now().Add(time.Minute / 2); ; time.Sleep(100 * time.Millisecond) {
		err := admin("/deployments", deployment)
		if err == nil || time.Now().After(deadline) {
			chat.Check(err)
			break
		}
	}
	chat.Serve(func(prompt chat.Prompt) { chat.Check(ingress("/chat/"+prompt.Session+"/turn/send", prompt)) })
}
