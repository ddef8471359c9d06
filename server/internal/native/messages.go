package native

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// PromptParams are the parameters of a prompt.
type PromptParams struct {
	gate.SessionPath
	Wait string `query:"wait" doc:"With true, answer once the message's turn ends or asks a question. With run, answer once its run does."`
}

// send has prompt send a message to the session id, and waits for as much as the caller asked.
func (p *PromptParams) send(c *gate.Call, id string, prompt func() (messages.Accepted, error)) (*acceptedReply, error) {
	wait := c.Caller.AwaitRun
	if p.Wait != "run" {
		switch waits, err := strconv.ParseBool(cmp.Or(p.Wait, "false")); {
		case err != nil:
			return nil, messages.Invalid("wait is %.40q; it must be true, false or run", p.Wait)
		case !waits:
			return gate.Answer(prompt())
		}
		wait = c.Caller.Await
	}
	accepted, err := prompt()
	if err != nil {
		return nil, err
	}
	return nil, await(c, id, accepted, wait)
}

type childPromptParams struct {
	PromptParams
	Child string `path:"child" doc:"The id of a direct child."`
}

type commandParams struct {
	gate.SessionPath
	Detach bool `query:"detach" doc:"A slow command goes on if the connection closes."`
}

type inboxParams struct {
	gate.SessionPath
	MessageID string `path:"messageId"`
}

type questionParams struct {
	gate.SessionPath
	QuestionID string `path:"questionId"`
}

type conversationParams struct {
	gate.SessionPath
	Before string `query:"before" doc:"The id of the first message of the page after."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" doc:"50 unless given."`
}

type acceptedReply = gate.Reply[messages.Accepted]

func messageRoutes(g *gate.Gate) {
	promptRoutes(g)
	gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}/messages", ID: "list-messages", Summary: "Read the conversation, from its end"},
		func(c *gate.Call, p *conversationParams) (*gate.Reply[messages.MessagePage], error) {
			return gate.Answer(c.Caller.Messages(c.Context(), p.ID, messages.ConversationRequest{Before: p.Before, Limit: p.Limit}))
		})
	gate.HandleBody(g, gate.Route{Pattern: "PATCH /v1/sessions/{id}/inbox/{messageId}", ID: "edit-message", Summary: "Change a waiting message", MaxBody: g.Bodies.Text},
		func(c *gate.Call, p *inboxParams, request messages.EditRequest) (*gate.Reply[messages.InboxItem], error) {
			return gate.Answer(c.Caller.Edit(c.Context(), p.ID, p.MessageID, request))
		})
	gate.Handle(g, gate.Route{Pattern: "DELETE /v1/sessions/{id}/inbox/{messageId}", ID: "remove-message", Summary: "Take back a waiting message"},
		func(c *gate.Call, p *inboxParams) (*gate.None, error) {
			return nil, c.Caller.Remove(c.Context(), p.ID, p.MessageID)
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/cancel", ID: "cancel", Summary: "End the running turn", MaxBody: gate.SmallBody},
		func(c *gate.Call, p *gate.SessionPath, request messages.CancelRequest) (*gate.Reply[messages.Cancelled], error) {
			return gate.Answer(c.Caller.Cancel(c.Context(), p.ID, request))
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/retry", ID: "retry", Summary: "Run a failed turn again, or end a wait for the model", MaxBody: gate.SmallBody, Status: http.StatusAccepted},
		func(c *gate.Call, p *gate.SessionPath, request messages.RetryRequest) (*gate.Reply[messages.Session], error) {
			return gate.Answer(c.Caller.Retry(c.Context(), p.ID, request))
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/rewind", ID: "rewind", Summary: "Take a message and all after it out of the conversation", MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *gate.SessionPath, request messages.RewindRequest) (*gate.Reply[messages.Rewound], error) {
			return gate.Answer(c.Caller.Rewind(c.Context(), p.ID, request))
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/commands", ID: "run-command", Summary: "Run a command", MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *commandParams, request messages.CommandRequest) (*gate.Reply[messages.CommandDone], error) {
			switch {
			case request.Line == "":
				return nil, messages.Invalid(`line is required, such as "/goal pause"`)
			case request.Images == nil:
				return nil, messages.Invalid("images is required, so that none is left behind by mistake; send [] if there are none")
			}
			ctx := c.Context()
			if p.Detach {
				detached, cancel := c.Detached()
				defer cancel()
				ctx = detached
			}
			return nil, c.AnswerSlowly(func() (any, error) { return c.Tenant.Command(ctx, p.ID, request) })
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/questions/{questionId}", ID: "answer-question", Summary: "Answer a question", MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *questionParams, request messages.AnswerRequest) (*gate.Reply[messages.QuestionAnswered], error) {
			return gate.Answer(c.Caller.Answer(c.Context(), p.ID, p.QuestionID, request))
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/questions/{questionId}/claim", ID: "claim-question", Summary: "Claim a call of a client's tool", MaxBody: gate.SmallBody},
		func(c *gate.Call, p *questionParams, request messages.ClaimRequest) (*gate.Reply[messages.QuestionClaimed], error) {
			return gate.Answer(c.Tenant.Claim(c.Context(), p.ID, p.QuestionID, request))
		})
}

func promptRoutes(g *gate.Gate) {
	own := gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/prompt", ID: "prompt", Summary: "Send a message", Status: http.StatusAccepted, MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *PromptParams, request messages.PromptRequest) (*acceptedReply, error) {
			return p.send(c, p.ID, func() (messages.Accepted, error) { return c.Caller.Prompt(c.Context(), p.ID, request) })
		})
	child := gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/subagents/{child}/prompt", ID: "prompt-subagent", Summary: "Send a message to a child", Status: http.StatusAccepted, MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *childPromptParams, request messages.PromptRequest) (*acceptedReply, error) {
			return p.send(c, p.Child, func() (messages.Accepted, error) { return c.Tenant.PromptSubagent(c.Context(), p.ID, p.Child, request) })
		})
	for _, operation := range []*huma.Operation{own, child} {
		gate.DescribeAnswer(operation, http.StatusOK, "With wait, what became of the message.",
			map[string]*huma.Schema{gate.JSONType: g.SchemaOf(reflect.TypeFor[messages.Answer]())})
	}
}

// await answers with what becomes of a message.
func await(c *gate.Call, id string, accepted messages.Accepted, wait func(context.Context, string, messages.Accepted) (messages.Answer, error)) error {
	c.ReleaseBody()
	ctx, cancel := c.Lasting()
	defer cancel()
	return c.AnswerSlowly(func() (any, error) {
		outcome, err := wait(ctx, id, accepted)
		if messages.CodeOf(err) == messages.HostUnavailable {
			// Without this, a caller would take the message for refused and send it twice.
			return nil, messages.Errorf(messages.HostUnavailable,
				"the message was accepted as %s and will be answered, but this request can't wait for that; repeat it with the same rpcId, or read the events after %d",
				accepted.MessageID, accepted.Seq)
		}
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		return outcome, nil
	})
}
