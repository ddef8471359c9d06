package main

import (
	"context"

	"troupe/internal/terminal"
	"troupe/messages"
)

type usageCommand struct {
	GroupBy []messages.UsageKey `default:"day,model" help:"A row for each of these: user, agent, model, day (default: ${default})." placeholder:"KEY"`
	From    string              `help:"The first day, in UTC, such as 2030-01-01." placeholder:"DATE"`
	To      string              `help:"The last day, which is included." placeholder:"DATE"`
	User    string              `help:"Count only this user." placeholder:"NAME"`
	CSV     bool                `xor:"format" help:"Print CSV, for a spreadsheet."`
	JSON    bool                `xor:"format" help:"Print one JSON object."`
	tenantFlags
}

func (c *usageCommand) Run(ctx context.Context) error {
	request := messages.UsageRequest{GroupBy: c.GroupBy, From: c.From, To: c.To, User: c.User}
	return terminal.AsExit(terminal.Usage(ctx, c.target(), terminal.UsageOptions{UsageRequest: request, CSV: c.CSV, JSON: c.JSON}, stdio))
}
