package server

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
)

// PromptParams are the parameters of a prompt.
type PromptParams struct {
	SessionPath
	Wait bool `query:"wait" doc:"Answer once the message's turn ends or asks a question."`
}

type childPromptParams struct {
	PromptParams
	Child string `path:"child" doc:"The id of a direct child."`
}

type inboxParams struct {
	SessionPath
	MessageID string `path:"messageId"`
}

type questionParams struct {
	SessionPath
	QuestionID string `path:"questionId"`
}

type acceptedReply = reply[messages.Accepted]

func (s *Server) messageRoutes() {
	s.promptRoutes()
	handleBody(s, route{pattern: "PATCH /v1/sessions/{id}/inbox/{messageId}", id: "edit-message", summary: "Change a waiting message", maxBody: s.bodies.text},
		func(c *call, p *inboxParams, request messages.EditRequest) (*reply[messages.InboxItem], error) {
			return answer(c.tenant.Edit(c.ctx(), p.ID, p.MessageID, request))
		})
	handle(s, route{pattern: "DELETE /v1/sessions/{id}/inbox/{messageId}", id: "remove-message", summary: "Take back a waiting message"},
		func(c *call, p *inboxParams) (*none, error) {
			return nil, c.tenant.Remove(c.ctx(), p.ID, p.MessageID)
		})
	handleBody(s, route{pattern: "POST /v1/sessions/{id}/cancel", id: "cancel", summary: "End the running turn", maxBody: smallBody},
		func(c *call, p *SessionPath, request messages.CancelRequest) (*reply[messages.Cancelled], error) {
			return answer(c.tenant.Cancel(c.ctx(), p.ID, request))
		})
	handleBody(s, route{pattern: "POST /v1/sessions/{id}/commands", id: "run-command", summary: "Run a command", maxBody: s.bodies.images},
		func(c *call, p *SessionPath, request messages.CommandRequest) (*reply[messages.CommandDone], error) {
			switch {
			case request.Line == "":
				return nil, invalid(`line is required, such as "/goal pause"`)
			case request.Images == nil:
				return nil, invalid("images is required, so that none is left behind by mistake; send [] if there are none")
			}
			return answer(c.tenant.Command(c.ctx(), p.ID, request))
		})
	handleBody(s, route{pattern: "POST /v1/sessions/{id}/questions/{questionId}", id: "answer-question", summary: "Answer a question", maxBody: s.bodies.images},
		func(c *call, p *questionParams, request messages.AnswerRequest) (*reply[messages.QuestionAnswered], error) {
			return answer(c.tenant.Answer(c.ctx(), p.ID, p.QuestionID, request))
		})
}

func (s *Server) promptRoutes() {
	own := handleBody(s, route{pattern: "POST /v1/sessions/{id}/prompt", id: "prompt", summary: "Send a message", status: http.StatusAccepted, maxBody: s.bodies.images},
		func(c *call, p *PromptParams, request messages.PromptRequest) (*acceptedReply, error) {
			accepted, err := c.tenant.Prompt(c.ctx(), p.ID, request)
			if err != nil || !p.Wait {
				return answer(accepted, err)
			}
			return nil, c.await(p.ID, accepted)
		})
	child := handleBody(s, route{pattern: "POST /v1/sessions/{id}/subagents/{child}/prompt", id: "prompt-subagent", summary: "Send a message to a child", status: http.StatusAccepted, maxBody: s.bodies.images},
		func(c *call, p *childPromptParams, request messages.PromptRequest) (*acceptedReply, error) {
			accepted, err := c.tenant.PromptSubagent(c.ctx(), p.ID, p.Child, request)
			if err != nil || !p.Wait {
				return answer(accepted, err)
			}
			return nil, c.await(p.Child, accepted)
		})
	for _, operation := range []*huma.Operation{own, child} {
		describeAnswer(operation, http.StatusOK, "With wait, what became of the message.",
			map[string]*huma.Schema{jsonType: s.schemaOf(reflect.TypeFor[messages.Answer]())})
	}
}

// await answers with what becomes of a message.
func (c *call) await(id string, accepted messages.Accepted) error {
	c.body.release()
	ctx, cancel := c.lasting()
	defer cancel()
	outcome, err := c.tenant.Await(ctx, id, accepted)
	if messages.CodeOf(err) == messages.HostUnavailable {
		// Without this, a caller would take the message for refused and send it twice.
		return messages.Errorf(messages.HostUnavailable,
			"the message was accepted as %s and will be answered, but this request can't wait for that; repeat it with the same rpcId, or read the events after %d",
			accepted.MessageID, accepted.Seq)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	text, err := messages.Marshal(outcome)
	if err == nil {
		c.send(http.StatusOK, jsonType, append(text, '\n'))
	}
	return err
}
