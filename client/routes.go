package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"troupe/messages"
)

// Path returns the path of a session, or of something below it.
func Path(id string, rest ...string) string {
	elements := []string{"/v1/sessions", url.PathEscape(id)}
	for _, element := range rest {
		elements = append(elements, url.PathEscape(element))
	}
	return strings.Join(elements, "/")
}

// query encodes the parameters that are not empty.
func query(parameters map[string]string) string {
	values := url.Values{}
	for name, value := range parameters {
		if value != "" {
			values.Set(name, value)
		}
	}
	return "?" + values.Encode()
}

// number leaves out 0, which means the default.
func number[N int | uint64](n N) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// Create makes a session.
func (c *Client) Create(ctx context.Context, request messages.CreateRequest) (messages.Session, error) {
	return Call[messages.Session](ctx, c, http.MethodPost, "/v1/sessions", request)
}

// List returns a page of top-level sessions.
func (c *Client) List(ctx context.Context, request messages.ListRequest) (messages.SessionPage, error) {
	return Call[messages.SessionPage](ctx, c, http.MethodGet, "/v1/sessions"+query(map[string]string{
		"limit": number(request.Limit), "cursor": request.Cursor, "externalId": request.ExternalID,
		"q": request.Search, "order": string(request.Order),
		"user": request.User, "agent": request.Agent, "status": string(request.Status), "lastRun": string(request.LastRun),
	}), nil)
}

// Get returns a session.
func (c *Client) Get(ctx context.Context, id string) (messages.Session, error) {
	return Call[messages.Session](ctx, c, http.MethodGet, Path(id), nil)
}

// Update changes a session's settings.
func (c *Client) Update(ctx context.Context, id string, request messages.UpdateRequest) (messages.Session, error) {
	return Call[messages.Session](ctx, c, http.MethodPatch, Path(id), request)
}

// Delete removes a session and its descendants.
func (c *Client) Delete(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodDelete, Path(id), nil)
}

// Prompt sends a message.
func (c *Client) Prompt(ctx context.Context, id string, request messages.PromptRequest) (messages.Accepted, error) {
	return Call[messages.Accepted](ctx, c, http.MethodPost, Path(id, "prompt"), request)
}

// PromptAndWait sends a message, and waits until its turn ends or asks a question.
func (c *Client) PromptAndWait(ctx context.Context, id string, request messages.PromptRequest) (messages.Answer, error) {
	return Call[messages.Answer](ctx, c, http.MethodPost, Path(id, "prompt")+"?wait=true", request)
}

// PromptAndWaitForRun sends a message, and waits until its run ends or a question is open: until
// the session is idle again and none of its subagents works.
func (c *Client) PromptAndWaitForRun(ctx context.Context, id string, request messages.PromptRequest) (messages.Answer, error) {
	return Call[messages.Answer](ctx, c, http.MethodPost, Path(id, "prompt")+"?wait=run", request)
}

// Ask sends text and waits as [Client.PromptAndWait] does. A turn that failed is not
// an error: the answer's Reason and Error say so.
func (c *Client) Ask(ctx context.Context, id, text string) (messages.Answer, error) {
	return c.PromptAndWait(ctx, id, messages.PromptRequest{Content: []messages.Part{{Type: messages.BlockText, Text: text}}})
}

// Edit changes a waiting message.
func (c *Client) Edit(ctx context.Context, id, messageID string, request messages.EditRequest) (messages.InboxItem, error) {
	return Call[messages.InboxItem](ctx, c, http.MethodPatch, Path(id, "inbox", messageID), request)
}

// Remove takes a waiting message back.
func (c *Client) Remove(ctx context.Context, id, messageID string) error {
	return c.send(ctx, http.MethodDelete, Path(id, "inbox", messageID), nil)
}

// Cancel ends the running turn.
func (c *Client) Cancel(ctx context.Context, id string, request messages.CancelRequest) (messages.Cancelled, error) {
	return Call[messages.Cancelled](ctx, c, http.MethodPost, Path(id, "cancel"), request)
}

// Retry runs a last turn that failed again, or ends a turn's wait for its model.
func (c *Client) Retry(ctx context.Context, id string, request messages.RetryRequest) (messages.Session, error) {
	return Call[messages.Session](ctx, c, http.MethodPost, Path(id, "retry"), request)
}

// Rewind takes a message and all after it out of an idle session's conversation, and may send another in its place.
func (c *Client) Rewind(ctx context.Context, id string, request messages.RewindRequest) (messages.Rewound, error) {
	return Call[messages.Rewound](ctx, c, http.MethodPost, Path(id, "rewind"), request)
}

// Fork makes a session from another's finished turns.
func (c *Client) Fork(ctx context.Context, id string, request messages.ForkRequest) (messages.Session, error) {
	return Call[messages.Session](ctx, c, http.MethodPost, Path(id, "fork"), request)
}

// Events returns a page of a session's log, and whether the range has more.
func (c *Client) Events(ctx context.Context, id string, request messages.EventsRequest) ([]messages.Event, bool, error) {
	return c.eventPage(ctx, Path(id, "events")+query(map[string]string{
		"after": number(request.After), "before": number(request.Before), "limit": number(request.Limit),
	}))
}

func (c *Client) eventPage(ctx context.Context, path string) ([]messages.Event, bool, error) {
	page, err := Call[struct {
		Events []messages.Event `json:"events"`
		More   bool             `json:"more"`
	}](ctx, c, http.MethodGet, path, nil)
	return page.Events, page.More, err
}

// Messages returns a page of a session's conversation.
func (c *Client) Messages(ctx context.Context, id string, request messages.ConversationRequest) (messages.MessagePage, error) {
	return Call[messages.MessagePage](ctx, c, http.MethodGet, Path(id, "messages")+query(map[string]string{
		"before": request.Before, "limit": number(request.Limit),
	}), nil)
}

// Attachment returns an image that the session cites.
func (c *Client) Attachment(ctx context.Context, id, attachmentID string) ([]byte, error) {
	return c.Bytes(ctx, http.MethodGet, Path(id, "attachments", attachmentID), nil)
}

// Commands lists the host's commands.
func (c *Client) Commands(ctx context.Context) ([]messages.CommandInfo, error) {
	list, err := Call[struct {
		Commands []messages.CommandInfo `json:"commands"`
	}](ctx, c, http.MethodGet, "/v1/commands", nil)
	return list.Commands, err
}

// Models lists the caller's models, and names the default.
func (c *Client) Models(ctx context.Context) (models []messages.ModelInfo, defaultModel string, err error) {
	list, err := Call[struct {
		Models       []messages.ModelInfo `json:"models"`
		DefaultModel string               `json:"defaultModel"`
	}](ctx, c, http.MethodGet, "/v1/models", nil)
	return list.Models, list.DefaultModel, err
}

// Tools lists what allowedTools can name.
func (c *Client) Tools(ctx context.Context) (messages.ToolList, error) {
	return Call[messages.ToolList](ctx, c, http.MethodGet, "/v1/tools", nil)
}

// Limits returns what a message may hold.
func (c *Client) Limits(ctx context.Context) (messages.Limits, error) {
	return Call[messages.Limits](ctx, c, http.MethodGet, "/v1/limits", nil)
}

// Command runs a command.
func (c *Client) Command(ctx context.Context, id string, request messages.CommandRequest) (messages.CommandDone, error) {
	return Call[messages.CommandDone](ctx, c, http.MethodPost, Path(id, "commands"), request)
}

// StartSubagent starts a child.
func (c *Client) StartSubagent(ctx context.Context, id string, request messages.SubagentRequest) (messages.Session, error) {
	return Call[messages.Session](ctx, c, http.MethodPost, Path(id, "subagents"), request)
}

// Subagents lists a session's direct children.
func (c *Client) Subagents(ctx context.Context, id string) ([]messages.Session, error) {
	list, err := Call[struct {
		Subagents []messages.Session `json:"subagents"`
	}](ctx, c, http.MethodGet, Path(id, "subagents"), nil)
	return list.Subagents, err
}

// PromptSubagent sends a message to a direct child.
func (c *Client) PromptSubagent(ctx context.Context, id, childID string, request messages.PromptRequest) (messages.Accepted, error) {
	return Call[messages.Accepted](ctx, c, http.MethodPost, Path(id, "subagents", childID, "prompt"), request)
}

// PromptSubagentAndWait is [Client.PromptAndWait] for a direct child.
func (c *Client) PromptSubagentAndWait(ctx context.Context, id, childID string, request messages.PromptRequest) (messages.Answer, error) {
	return Call[messages.Answer](ctx, c, http.MethodPost, Path(id, "subagents", childID, "prompt")+"?wait=true", request)
}

// Claim takes a call of a client's tool, so that no other client runs it. Only the first caller gets no error.
func (c *Client) Claim(ctx context.Context, id, questionID string, request messages.ClaimRequest) (messages.QuestionClaimed, error) {
	return Call[messages.QuestionClaimed](ctx, c, http.MethodPost, Path(id, "questions", questionID, "claim"), request)
}

// Answer answers a question.
func (c *Client) Answer(ctx context.Context, id, questionID string, request messages.AnswerRequest) (messages.QuestionAnswered, error) {
	return Call[messages.QuestionAnswered](ctx, c, http.MethodPost, Path(id, "questions", questionID), request)
}
