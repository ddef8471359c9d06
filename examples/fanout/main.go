// Fanout has a session hand three tasks to subagents, which work at once, and
// gather their answers.
//
//	go run ./examples/fanout
//	go run ./examples/fanout -model PROVIDER/NAME
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"troupe"
	"troupe/examples/standin"
	"troupe/messages"
	"troupe/registry"
)

var cities = []string{"Lisbon", "Oslo", "Kyoto"}

// A call that waits has the child's answer as its result, so one turn covers the whole job.
var task = "For each of " + strings.Join(cities, ", ") + ", have a subagent write one line for a visitor. " +
	"Start them all at once, with run_in_background false, then list their lines."

func main() {
	model := flag.String("model", "", standin.Usage)
	flag.Parse()
	if err := run(context.Background(), *model); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, modelName string) error {
	model, err := standin.Or(modelName, standin.Script(cast).Model())
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "troupe")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	host, err := troupe.Open(troupe.Options{Dir: dir, Models: []registry.Model{model}})
	if err != nil {
		return err
	}
	defer host.Close(ctx)

	parent, err := host.Create(ctx, messages.CreateRequest{AllowedTools: &[]string{"subagent"}})
	if err != nil {
		return err
	}
	answer, err := host.Ask(ctx, parent.ID, task)
	if err != nil {
		return err
	}
	if answer.Error != nil {
		return answer.Error
	}
	fmt.Println(answer.Text)

	// Each child is a session, and a later message continues it.
	children, err := host.Subagents(ctx, parent.ID)
	for _, child := range children {
		fmt.Printf("subagent %q is %s\n", child.Title, child.Status)
	}
	return err
}

// cast stands in for the model of the parent and of its children.
func cast(history []messages.ModelMessage) (reply []messages.Block) {
	switch asked := messages.TextOf(history[0].Content); {
	case asked != task:
		words := strings.Fields(asked)
		reply = append(reply, messages.Text(words[len(words)-1]+" is worth the trip."))
	case len(history) == 1:
		for _, city := range cities {
			arguments := fmt.Sprintf(`{"description":%q,"prompt":"Write one line on %s","run_in_background":false}`, city, city)
			reply = append(reply, standin.Call("subagent", arguments))
		}
	default:
		for _, result := range history[2:] {
			_, line, _ := strings.Cut(messages.TextOf(result.Content), "\n\n")
			reply = append(reply, messages.Text("- "+line))
		}
	}
	return reply
}
