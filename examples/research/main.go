// Research has a lead write a briefing with two kinds of specialist, and saves each as a
// typed result. Kill it at any moment: with the same -data it goes on where it was.
//
//	go run ./examples/research
//	go run ./examples/research -data research -daily -model PROVIDER/NAME
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"troupe"
	"troupe/examples/standin"
	"troupe/messages"
	"troupe/registry"
)

const task = "Write the briefing on these topics: shipping, energy"

type options struct {
	model, dir string
	now        int
	daily      bool
}

func main() {
	var o options
	flag.StringVar(&o.model, "model", "", standin.Usage)
	flag.StringVar(&o.dir, "data", "", "the `folder` for the sessions and the briefings; without it, a temporary one")
	flag.IntVar(&o.now, "now", 1, "how many briefings the folder should have without waiting for the morning")
	flag.BoolVar(&o.daily, "daily", false, "stay, and write a briefing each day at 07:00 UTC")
	flag.Parse()
	if err := run(context.Background(), o); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) (err error) {
	if o.dir == "" {
		o.dir, err = os.MkdirTemp("", "troupe")
		if err != nil {
			return err
		}
		defer os.RemoveAll(o.dir)
	}
	host, err := open(o)
	if err != nil {
		return err
	}
	defer host.Close(ctx)
	desk, err := schedule(ctx, host, o)
	if err != nil {
		return err
	}
	return collect(ctx, host, desk, o)
}

func open(o options) (*troupe.Host, error) {
	model, err := standin.Or(o.model, standin.Script(cast).Model())
	if err != nil {
		return nil, err
	}
	tool, err := searchTool()
	if err != nil {
		return nil, err
	}
	team, err := agents()
	if err != nil {
		return nil, err
	}
	return troupe.Open(troupe.Options{
		Dir: filepath.Join(o.dir, "sessions"), Models: []registry.Model{model}, Tools: []registry.Tool{tool}, Agents: team,
	})
}

// schedule returns the desk: the session that holds the timers. Each firing starts a
// fresh session of the desk's agent. Its log says which timers an earlier start has set.
func schedule(ctx context.Context, host *troupe.Host, o options) (string, error) {
	desk, err := findDesk(ctx, host)
	if err != nil {
		return "", err
	}
	once, daily := 0, false
	for event, err := range host.Follow(ctx, desk.ID, 0) {
		if err != nil {
			return "", err
		}
		if set, ok := event.Data.(*messages.TimerSet); ok && set.Cron == "" {
			once++
		} else if ok {
			daily = true
		}
		if event.Seq >= desk.Seq {
			break
		}
	}
	content := []messages.Part{{Type: messages.BlockText, Text: task}}
	if o.daily && !daily {
		_, err = host.SetTimer(ctx, desk.ID, messages.TimerRequest{Cron: "0 7 * * *", Fresh: true, Content: content})
	}
	for ; once < o.now && err == nil; once++ {
		_, err = host.SetTimer(ctx, desk.ID, messages.TimerRequest{At: desk.CreatedAt, Fresh: true, Content: content})
	}
	return desk.ID, err
}

func findDesk(ctx context.Context, host *troupe.Host) (messages.Session, error) {
	page, err := host.List(ctx, messages.ListRequest{ExternalID: "desk"})
	switch {
	case err != nil:
		return messages.Session{}, err
	case len(page.Sessions) > 0:
		return page.Sessions[0], nil
	default:
		return host.Create(ctx, messages.CreateRequest{Agent: "lead", ExternalID: "desk"})
	}
}

// collect saves the result of each firing. It reads the desk's log from the start, so
// it misses none that came while the program was down.
func collect(ctx context.Context, host *troupe.Host, desk string, o options) error {
	saved := 0
	for event, err := range host.Follow(ctx, desk, 0) {
		// The desk sends mail only to start a session.
		if started, ok := event.Data.(*messages.MailSettled); ok {
			err = save(ctx, host, started.To, o.dir)
			saved++
		}
		if err != nil || !o.daily && saved >= o.now {
			return err
		}
	}
	return nil
}

// save waits for a session's run to end, and writes its briefing unless that was done before.
func save(ctx context.Context, host *troupe.Host, id, dir string) error {
	path := filepath.Join(dir, id+".json")
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	for event, err := range host.Follow(ctx, id, 0) {
		if err != nil {
			return err
		}
		end, ok := event.Data.(*messages.RunEnded)
		if !ok {
			continue
		}
		if end.Output == nil {
			log.Printf("the session %s gave no briefing, and ended as %s: %v", id, end.Reason, end.Error)
			return nil
		}
		return write(path, end.Output)
	}
	return nil
}

func write(path string, output json.RawMessage) error {
	var briefing Briefing
	if err := json.Unmarshal(output, &briefing); err != nil {
		return err
	}
	fmt.Println(briefing.Headline)
	for _, finding := range briefing.Findings {
		fmt.Printf("- %s: %s\n", finding.Topic, finding.Summary)
	}
	fmt.Println("Risk:", briefing.Risk)
	// The rename keeps a kill from leaving half a file under the final name.
	if err := os.WriteFile(path+".part", output, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}
