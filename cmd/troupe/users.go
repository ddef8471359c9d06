package main

import (
	"context"
	"errors"
	"time"

	"troupe/internal/terminal"
	"troupe/messages"
)

type usersCommand struct {
	Token  userTokenCommand  `cmd:"" help:"Print a new token for an end user."`
	Delete deleteUserCommand `cmd:"" help:"Delete an end user's sessions, timers and tokens."`
}

type userTokenCommand struct {
	User  string        `arg:"" help:"The user's name."`
	Agent []string      `short:"a" help:"An agent that the user may talk to; repeat for more." placeholder:"NAME"`
	TTL   time.Duration `default:"1h" help:"How long the token works, up to 24h (default: ${default})." placeholder:"DURATION"`
	tenantFlags
}

func (c *userTokenCommand) Run(ctx context.Context) error {
	if c.TTL < time.Second {
		return errors.New("--ttl must be at least 1s")
	}
	request := messages.TokenRequest{User: c.User, Agents: append([]string{}, c.Agent...), TTLSeconds: int(c.TTL.Seconds())}
	return terminal.AsExit(terminal.UserToken(ctx, c.target(), request, stdio))
}

type deleteUserCommand struct {
	User string `arg:"" help:"The user's name."`
	tenantFlags
}

func (c *deleteUserCommand) Run(ctx context.Context) error {
	return terminal.AsExit(terminal.DeleteUser(ctx, c.target(), c.User, stdio))
}
