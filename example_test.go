package troupe_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"troupe"
	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "troupe")
	defer os.RemoveAll(dir)

	host, err := troupe.Open(troupe.Options{Dir: dir, Models: []registry.Model{provider.Echo()}})
	if err != nil {
		log.Panic(err)
	}
	defer host.Close(ctx)

	session, err := host.Create(ctx, messages.CreateRequest{})
	if err != nil {
		log.Panic(err)
	}
	answer, err := host.Ask(ctx, session.ID, "hello")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(answer.Text)
	fmt.Println(answer.Reason)
	// Output:
	// I am echo, not a language model: I only repeat what I am sent.
	//
	// You said: hello
	// completed
}

// openSession opens a host on the echo model, as the package's example does, and creates a session.
func openSession(ctx context.Context, options troupe.Options) (host *troupe.Host, id string, closeHost func()) {
	options.Dir, _ = os.MkdirTemp("", "troupe")
	options.Models = []registry.Model{provider.Echo()}
	host, err := troupe.Open(options)
	if err != nil {
		log.Panic(err)
	}
	session, err := host.Create(ctx, messages.CreateRequest{})
	if err != nil {
		log.Panic(err)
	}
	return host, session.ID, func() {
		host.Close(ctx)
		os.RemoveAll(options.Dir)
	}
}

// A request with an RPCID is safe to repeat, after a crash too.
func ExampleTenant_Prompt() {
	ctx := context.Background()
	host, id, closeHost := openSession(ctx, troupe.Options{})
	defer closeHost()

	request := messages.PromptRequest{RPCID: "order-17", Content: []messages.Part{{Type: messages.BlockText, Text: "ship it"}}}
	first, _ := host.Prompt(ctx, id, request)
	again, _ := host.Prompt(ctx, id, request)
	fmt.Println("the same message:", first.MessageID == again.MessageID)

	request.Content[0].Text = "ship something else"
	_, err := host.Prompt(ctx, id, request)
	fmt.Println(messages.CodeOf(err))
	// Output:
	// the same message: true
	// request/conflict
}

func ExampleTenant_Follow() {
	ctx := context.Background()
	host, id, closeHost := openSession(ctx, troupe.Options{})
	defer closeHost()

	if _, err := host.Prompt(ctx, id, messages.PromptRequest{Content: []messages.Part{{Type: messages.BlockText, Text: "hello"}}}); err != nil {
		log.Panic(err)
	}
	for event, err := range host.Follow(ctx, id, 0) {
		if err != nil {
			log.Panic(err)
		}
		// An event without a seq is only live, such as a piece of the reply.
		if event.Seq > 0 {
			fmt.Println(event.Seq, event.Type)
		}
		if _, ended := event.Data.(*messages.TurnEnded); ended {
			break
		}
	}
	// Output:
	// 1 session/created
	// 2 inbox/added
	// 3 turn/start
	// 4 user/message
	// 5 assistant/message
	// 6 turn/end
}

// A program's command that does not declare images never sees a line that came with some.
func ExampleTenant_Command() {
	shout := registry.Command{
		CommandInfo: messages.CommandInfo{Name: "shout", Description: "Say it louder"},
		Run: func(_ context.Context, call registry.CommandCall) (registry.CommandOutput, error) {
			if call.Args == "" {
				return registry.CommandOutput{}, errors.New("say what to shout")
			}
			return registry.CommandOutput{Text: strings.ToUpper(call.Args)}, nil
		},
	}
	ctx := context.Background()
	host, id, closeHost := openSession(ctx, troupe.Options{Commands: []registry.Command{shout}})
	defer closeHost()

	for _, request := range []messages.CommandRequest{
		{Line: "/shout hello"},
		{Line: "/shout"},
		{Line: "/shout hello", Images: []messages.Upload{{Data: "iVBORw0KGgo="}}},
	} {
		done, err := host.Command(ctx, id, request)
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s: %s\n", done.Kind, done.Text)
	}
	// Output:
	// success: HELLO
	// error: say what to shout
	// error: /shout takes no images; remove them, or send them in a message
}

func ExampleHost_As() {
	ctx := context.Background()
	host, id, closeHost := openSession(ctx, troupe.Options{})
	defer closeHost()

	_, err := host.As("acme").Get(ctx, id)
	fmt.Println(messages.CodeOf(err))
	// Output: session/not-found
}
