package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"troupe/messages"
	"troupe/registry"
)

// probe carries a tool, as a session's requests do: some models refuse only those.
var probe = messages.ModelRequest{
	Tools: []messages.ToolSpec{{
		Name: "ping", Description: "Does nothing. Do not call it.", InputSchema: json.RawMessage(`{"type":"object","properties":{}}`),
	}},
	Messages: []messages.ModelMessage{{Role: messages.RoleUser, Content: []messages.Block{messages.Text("Reply with the one word OK.")}}},
}

var advice = map[messages.FailureKind]string{
	messages.FailureAuth:       "check the key, and that it may use this model",
	messages.FailureQuota:      "check the account's credit and spending limit",
	messages.FailureRateLimit:  "the key works, but is over its rate; try again later",
	messages.FailureOverloaded: "the service is busy or still loading; try again later",
	messages.FailureServer:     "the fault is the service's; try again later, or read its log",
	messages.FailureStream:     "check base_url, and that the server is running",
	messages.FailureOverflow:   "lower max_tokens, or give the server a larger context",
	messages.FailureRefused:    "check the service's content filter",
	messages.FailureRequest:    "check model, profile, max_tokens, reasoning_effort and extra_body, and that the model takes tools",
}

// Check makes one small call to a model, and hangs up at the first word of the
// reply. Its error says what went wrong and what to try; it wraps the
// *[messages.Failure], if there was one. The call offers the given tools, so that
// a service that refuses one of their schemas fails here and not in a session.
func Check(ctx context.Context, model registry.Model, tools ...messages.ToolSpec) error {
	request := probe
	if len(tools) > 0 {
		request.Tools = tools
	}
	call, hangUp := context.WithCancel(ctx)
	defer hangUp()
	answered := false
	reply, err := model.Provider.Stream(call, &request, func(messages.Delta) {
		answered = true
		hangUp()
	})
	failure, failed := errors.AsType[*messages.Failure](err)
	switch {
	case answered, err == nil && (len(reply.Content) > 0 || reply.Truncated):
		return nil
	case err == nil:
		return errors.New("the model's reply was empty; check api and model")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the model did not answer in time; %s: %w", advice[messages.FailureStream], err)
	case !failed || advice[failure.Kind] == "":
		return err
	case failure.Status == http.StatusNotFound:
		return fmt.Errorf("%w (check model, base_url and api)", err)
	default:
		return fmt.Errorf("%w (%s)", err, advice[failure.Kind])
	}
}
