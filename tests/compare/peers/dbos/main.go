// Dbos runs each turn as a workflow of DBOS Transact, and each model call and tool call as a step.
//
// The workflows' inputs and the steps' outputs are the stored conversation, so each message is
// written once and none is read back. There is no queue, no durable stream and no Conductor.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"troupe/tests/compare/peers/chat"
)

func turn(ctx dbos.Context, prompt chat.Prompt) (bool, error) {
	chat.Answer(prompt, func(step func() []byte) []byte {
		message, err := dbos.RunAsStep(ctx, func(context.Context) (json.RawMessage, error) { return step(), nil }, dbos.WithStepName("step"))
		chat.Check(err)
		return message
	})
	return true, nil
}

func main() {
	database := flag.String("database", "", "the URL of an empty PostgreSQL database")
	flag.Parse()
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "chat", DatabaseURL: *database, Logger: warnings})
	chat.Check(err)
	dbos.RegisterWorkflow(ctx, turn)
	chat.Check(dbos.Launch(ctx))
	chat.Serve(func(prompt chat.Prompt) {
		_, err := dbos.RunWorkflow(ctx, turn, prompt, dbos.WithWorkflowID(fmt.Sprint(prompt.Session, "/", prompt.Turn)))
		chat.Check(err)
	})
}
