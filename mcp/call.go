package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"troupe/mcp/internal/link"
	"troupe/registry"
)

// CallerKey is the member of a call's _meta that holds its [Caller].
const CallerKey = "troupe/caller"

// Caller tells a server whose call it has. The host sets all of it, and the model none.
type Caller struct {
	Tenant string `json:"tenant"`
	User   string `json:"user,omitempty"`
	Agent  string `json:"agent,omitempty"`
	// SessionID made the call, and RootID is the top-level session of its tree.
	SessionID string `json:"sessionId"`
	RootID    string `json:"rootId"`
	// CallID is unique within the session, and the same if the call is run again.
	CallID string `json:"callId"`
	// Metadata is the top-level session's.
	Metadata json.RawMessage `json:"metadata"`
}

func callerOf(call registry.ToolCall) *Caller {
	return &Caller{
		Tenant: call.Session.Tenant, User: call.User, Agent: call.Agent,
		SessionID: call.Session.ID, RootID: call.RootID, CallID: call.CallID, Metadata: call.Metadata,
	}
}

func (s *server) call(ctx context.Context, call link.Call) (registry.ToolOutput, error) {
	var (
		result json.RawMessage
		err    error
	)
	// A call that found its link dead, and so did not run, gets one new link.
	for range 2 {
		var l *link.Link
		if l, err = s.acquire(ctx); err != nil {
			// The cause may quote the process's stderr, which is for the operator and no tenant.
			return registry.ToolOutput{}, cmp.Or(ctx.Err(),
				fmt.Errorf("the MCP server %s is not available, so the call did not run; the host's log says why", s.name))
		}
		result, err = l.Call(ctx, call)
		if !errors.Is(err, link.ErrNotRun) || l.Err() == nil {
			break
		}
	}
	switch {
	case err == nil:
		s.answered.Store(true)
		return outputOf(result), nil
	case ctx.Err() != nil:
		return registry.ToolOutput{}, ctx.Err()
	case errors.Is(err, link.ErrCutOff):
		return registry.ToolOutput{}, fmt.Errorf("the call to the MCP server %s got no result, and may or may not have taken effect: %s",
			s.name, s.secrets.Hide(err.Error()))
	default:
		return registry.ToolOutput{}, fmt.Errorf("the call to the MCP server %s failed: %s", s.name, s.secrets.Hide(err.Error()))
	}
}
