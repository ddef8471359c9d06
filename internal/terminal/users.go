package terminal

import (
	"context"
	"fmt"

	"troupe/client"
	"troupe/messages"
)

// UserToken prints a new token for an end user.
func UserToken(ctx context.Context, target Target, request messages.TokenRequest, stdio Stdio) error {
	token, err := call(ctx, linkFor(target, stdio), func(host *client.Client) (messages.Token, error) { return host.NewUserToken(ctx, request) })
	if err == nil {
		_, err = fmt.Fprintln(stdio.Out, printable(token.Token))
	}
	return err
}

// DeleteUser removes an end user's sessions, timers and tokens.
func DeleteUser(ctx context.Context, target Target, name string, stdio Stdio) error {
	if refused := messages.CheckUser(name); refused != nil {
		return refused
	}
	_, err := call(ctx, linkFor(target, stdio), func(host *client.Client) (any, error) { return nil, host.DeleteUser(ctx, name) })
	return err
}
