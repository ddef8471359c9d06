// Embed runs a host inside a Go program and gives its model a typed tool.
//
//	go run ./examples/embed
//	go run ./examples/embed -model PROVIDER/NAME
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"troupe"
	"troupe/examples/standin"
	"troupe/messages"
	"troupe/registry"
)

// The tool's schema comes from this type, and a call is checked against it.
type stockQuery struct {
	Item string `json:"item" jsonschema:"The item, in the singular"`
}

type stockLevel struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

var warehouse = map[string]int{"lantern": 12, "rope": 40}

func checkStock(_ context.Context, _ registry.ToolCall, query stockQuery) (stockLevel, error) {
	fmt.Printf("tool: check_stock(%q)\n", query.Item)
	count, known := warehouse[query.Item]
	if !known {
		// The model reads the error, and can try again.
		return stockLevel{}, fmt.Errorf("there is no item %q", query.Item)
	}
	return stockLevel{query.Item, count}, nil
}

func main() {
	model := flag.String("model", "", standin.Usage)
	flag.Parse()
	if err := run(context.Background(), *model); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, modelName string) error {
	model, err := standin.Or(modelName, standin.Script(clerk).Model())
	if err != nil {
		return err
	}
	tool, err := registry.NewTool("check_stock", "Count an item in the warehouse.", checkStock)
	if err != nil {
		return err
	}
	// A real program keeps its folder, and with it its sessions.
	dir, err := os.MkdirTemp("", "troupe")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	host, err := troupe.Open(troupe.Options{Dir: dir, Models: []registry.Model{model}, Tools: []registry.Tool{tool}})
	if err != nil {
		return err
	}
	defer host.Close(ctx)

	session, err := host.Create(ctx, messages.CreateRequest{AllowedTools: &[]string{"check_stock"}})
	if err != nil {
		return err
	}
	answer, err := host.Ask(ctx, session.ID, "How many lanterns do we have?")
	if err != nil {
		return err
	}
	if answer.Error != nil {
		return answer.Error
	}
	fmt.Println("model:", answer.Text)
	return nil
}

// clerk stands in for a model: it calls the tool, then quotes the result.
func clerk(history []messages.ModelMessage) []messages.Block {
	if last := history[len(history)-1]; last.Role == messages.RoleTool {
		return []messages.Block{messages.Text("The warehouse says " + messages.TextOf(last.Content))}
	}
	return []messages.Block{standin.Call("check_stock", `{"item":"lantern"}`)}
}
