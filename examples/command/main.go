// Command adds /compare, a command that takes two images, to an embedded host.
//
//	go run ./examples/command
//	go run ./examples/command -model PROVIDER/NAME
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"image"
	"image/png"
	"log"
	"os"

	"troupe"
	"troupe/examples/standin"
	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
)

var compare = registry.Command{
	CommandInfo: messages.CommandInfo{
		Name: "compare", Description: "Have the model compare two images",
		// Without Images, the host refuses a line that comes with any.
		Input: &messages.CommandInput{Hint: "[ASPECT]", Images: true},
	},
	Run: func(_ context.Context, call registry.CommandCall) (registry.CommandOutput, error) {
		if len(call.Images) != 2 {
			return registry.CommandOutput{}, fmt.Errorf("/compare takes two images, not %d", len(call.Images))
		}
		// The output must pass on every image, in order, or the command fails.
		question := messages.Text("How do these differ in " + cmp.Or(call.Args, "any way") + "?")
		return registry.CommandOutput{Text: "Comparing.", Send: append(call.Images, question)}, nil
	},
}

func main() {
	model := flag.String("model", "", standin.Usage)
	flag.Parse()
	if err := run(context.Background(), *model); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, modelName string) error {
	model, err := standin.Or(modelName, provider.Echo())
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "troupe")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	host, err := troupe.Open(troupe.Options{Dir: dir, Models: []registry.Model{model}, Commands: []registry.Command{compare}})
	if err != nil {
		return err
	}
	defer host.Close(ctx)

	session, err := host.Create(ctx, messages.CreateRequest{})
	if err != nil {
		return err
	}
	wide, tall := rectangle("wide.png", 64, 16), rectangle("tall.png", 16, 64)
	for _, images := range [][]messages.Upload{{wide}, {wide, tall}} {
		done, err := host.Command(ctx, session.ID, messages.CommandRequest{Line: "/compare shape", Images: images})
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s\n", done.Kind, done.Text)
		if done.Kind == messages.CommandSuccess {
			return printTurn(ctx, host, session.ID)
		}
	}
	return nil
}

func printTurn(ctx context.Context, host *troupe.Host, id string) error {
	for event, err := range host.Follow(ctx, id, 0) {
		if err != nil {
			return err
		}
		switch data := event.Data.(type) {
		case *messages.AssistantMessage:
			fmt.Println(messages.TextOf(data.Content))
		case *messages.TurnEnded:
			if data.Error != nil {
				return data.Error
			}
			return nil
		}
	}
	return nil
}

func rectangle(name string, width, height int) messages.Upload {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height)))
	return messages.Upload{Name: name, MediaType: "image/png", Data: base64.StdEncoding.EncodeToString(file.Bytes())}
}
