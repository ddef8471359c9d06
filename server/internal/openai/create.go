package openai

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type createParams struct {
	SessionParams
	AgentID       string               `json:"agent_id"`
	Environment   jsontext.Value       `json:"environment"`
	VaultIDs      []string             `json:"vault_ids"`
	Input         textOr[inputMessage] `json:"input"`
	Stream        bool                 `json:"stream"`
	StreamOptions struct {
		IncludeObfuscation bool `json:"include_obfuscation"`
	} `json:"stream_options"`
}

// parts returns nil for a session that is to start out idle.
func (p *createParams) parts() ([]messages.Part, error) {
	switch {
	case p.Input.Text != nil:
		return []messages.Part{textPart(*p.Input.Text)}, nil
	case p.Input.List != nil || p.Stream:
		return partsOfMessages("input", p.Input.List)
	default:
		return nil, nil
	}
}

// newSession returns the request for a session of a saved agent, of one that is defined here, or of the one changed by the other.
func newSession(c *gate.Call, savedID string, change *SettingsParams, labels metadata) (request messages.CreateRequest, err error) {
	var saved messages.DatedAgent
	request.Metadata, err = labels.encode()
	if err == nil && savedID != "" {
		saved, err = c.Tenant.DatedAgent(c.Context(), savedID)
	}
	switch {
	case err != nil:
		return request, err
	case savedID == "" && (change == nil || change.Model.Value == ""):
		return request, messages.Invalid("give agent_id, or an agent with a model; GET /v1/models lists the models")
	case change == nil:
		// A session keeps the agent as it was when the session was made.
		request.Agent = messages.AgentID{Name: saved.Name, Version: saved.Version}.String()
		return request, nil
	}
	request.Definition = &saved.Agent
	return request, change.applyTo(request.Definition)
}

func createSession(c *gate.Call, attempt *Attempt, body createParams) error {
	parts, err := body.parts()
	err = cmp.Or(checkEnvironment("environment", body.Environment, body.VaultIDs), body.check(), checkObfuscation(body.StreamOptions.IncludeObfuscation), err)
	if err != nil {
		return err
	}
	request, err := newSession(c, body.AgentID, body.Agent, body.Metadata.Value)
	if err != nil {
		return err
	}
	session, err := create(c, *attempt, request, parts)
	if err == nil && parts != nil {
		err = sendFirstInput(c, *attempt, &session, parts)
	}
	if err != nil {
		return err
	}
	if !body.Stream {
		return sendSession(c, session.ID)
	}
	c.ReleaseBody()
	return streamFirstTurn(c, &session)
}

// create makes a session. Without a key, the first of equal requests in each period gives
// its session an external id, by which a retry finds out that it may be a repeat.
func create(c *gate.Call, attempt Attempt, request messages.CreateRequest, parts []messages.Part) (messages.Session, error) {
	if attempt.Key != "" {
		request.RPCID = "openai:" + attempt.id()
		session, err := c.Tenant.Create(c.Context(), request)
		return session, nameKey(err)
	}
	same, now := fingerprint(request, parts), time.Now()
	externalID := func(at time.Time) string { return fmt.Sprintf("openai:%s:%d", same, at.Truncate(retryWindow).Unix()) }
	if attempt.blind() {
		for _, at := range []time.Time{now, now.Add(-retryWindow)} {
			twins, err := c.Tenant.List(c.Context(), messages.ListRequest{ExternalID: externalID(at)})
			if err != nil {
				return messages.Session{}, err
			}
			if len(twins.Sessions) > 0 && mayBeFirstTry(&twins.Sessions[0], parts != nil) {
				return messages.Session{}, mayRepeat(twins.Sessions[0].ID)
			}
		}
	}
	request.ExternalID = externalID(now)
	session, err := c.Tenant.Create(c.Context(), request)
	if messages.CodeOf(err) == messages.RequestConflict {
		request.ExternalID = ""
		return c.Tenant.Create(c.Context(), request)
	}
	return session, err
}

// mayBeFirstTry reports whether a retry could repeat what an equal request did. A session that never got
// its input has done nothing. One that began empty and has been used since belongs to a caller who had their answer.
func mayBeFirstTry(twin *messages.Session, withInput bool) bool {
	used := twin.Seq > 1
	return used == withInput
}

// sendFirstInput leaves no empty session behind a refusal, unless a retry with the same key can still use it.
func sendFirstInput(c *gate.Call, attempt Attempt, session *messages.Session, parts []messages.Part) error {
	_, err := c.Tenant.Prompt(c.Context(), session.ID, messages.PromptRequest{RPCID: messageRPCID(attempt, 0, parts), Mode: messages.Steer, Content: parts})
	if isFinal(err) || err != nil && attempt.Key == "" {
		discard(c, session)
	}
	return nameKey(err)
}

// isFinal reports whether the same request would be refused again.
func isFinal(err error) bool {
	code := messages.CodeOf(err)
	return code == messages.RequestInvalid || code == messages.RequestTooLarge || code == messages.SessionAttachmentInvalid
}

// discard deletes a session to which nothing has happened since it was made. It is a courtesy, so it may fail.
func discard(c *gate.Call, created *messages.Session) {
	ctx := context.WithoutCancel(c.Request.Context())
	if now, err := c.Tenant.Outline(ctx, created.ID); err == nil && now.Seq == created.Seq {
		_ = c.Tenant.Delete(ctx, created.ID)
	}
}
