package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
)

// ProblemType is the content type of a refusal.
const ProblemType = "application/problem+json"

var statuses = map[messages.Code]int{
	messages.RequestUnauthorized:       http.StatusUnauthorized,
	messages.RequestForbidden:          http.StatusForbidden,
	messages.SessionNotFound:           http.StatusNotFound,
	messages.SubagentNotFound:          http.StatusNotFound,
	messages.RunNotFound:               http.StatusNotFound,
	messages.MessageNotFound:           http.StatusNotFound,
	messages.AgentNotFound:             http.StatusNotFound,
	messages.TimerNotFound:             http.StatusNotFound,
	messages.QuestionNotFound:          http.StatusNotFound,
	messages.CommandUnknown:            http.StatusNotFound,
	messages.AttachmentNotFound:        http.StatusNotFound,
	messages.RequestConflict:           http.StatusConflict,
	messages.SubagentLimit:             http.StatusConflict,
	messages.RequestTooLarge:           http.StatusRequestEntityTooLarge,
	messages.RequestInvalid:            http.StatusUnprocessableEntity,
	messages.SessionAttachmentInvalid:  http.StatusUnprocessableEntity,
	messages.SubagentAttachmentInvalid: http.StatusUnprocessableEntity,
	messages.InboxFull:                 http.StatusTooManyRequests,
	messages.TenantLimit:               http.StatusTooManyRequests,
	messages.HostInternal:              http.StatusInternalServerError,
	messages.HostUnavailable:           http.StatusServiceUnavailable,
	messages.HostDamaged:               http.StatusInternalServerError,
	messages.TenantStorageFull:         http.StatusInsufficientStorage,
	messages.HostStorageFull:           http.StatusInsufficientStorage,
}

// retryAfter is in seconds.
var retryAfter = map[int]string{
	http.StatusTooManyRequests:     "1",
	http.StatusServiceUnavailable:  "1",
	http.StatusInsufficientStorage: "30",
}

// Problem is a refusal in the format of RFC 9457.
type Problem struct {
	Title  string          `json:"title"`
	Status int             `json:"status"`
	Detail string          `json:"detail" doc:"What is wrong and what to do, for a person."`
	Code   messages.Code   `json:"code" doc:"What is wrong, for a program."`
	Reason messages.Reason `json:"reason,omitempty" doc:"What is wrong with an image."`
	Index  *int            `json:"index,omitzero" doc:"The image at fault, counting the message's images from 0."`
}

func newProblem(status int, code messages.Code, format string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Detail }

// parameterProblem reshapes the errors that huma raises itself, which here are all
// about parameters. huma's own hook for that is a global, which the program may be using.
func parameterProblem(ctx huma.Context, _ string, answer any) (any, error) {
	raised, isError := answer.(huma.StatusError)
	if !isError {
		return answer, nil
	}
	message := raised.Error()
	if model, ok := answer.(*huma.ErrorModel); ok && len(model.Errors) > 0 {
		message = fmt.Sprintf("%.80s: %.200s", model.Errors[0].Location, model.Errors[0].Message)
	}
	p := newProblem(raised.GetStatus(), messages.RequestInvalid, "%s", message)
	contentType, body := callOf(ctx.Context()).shape(p)
	ctx.SetHeader("Content-Type", contentType)
	ctx.SetStatus(p.Status)
	return body, nil
}

func (c *Call) refuse(err error) {
	p := c.problemOf(err)
	if seconds := retryAfter[p.Status]; seconds != "" {
		c.Header().Set("Retry-After", seconds)
	}
	if p.Reason == messages.DailyLimitReached {
		const day = 24 * 60 * 60
		c.Header().Set("Retry-After", fmt.Sprint(day-time.Now().Unix()%day))
	}
	if p.Status == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", "Bearer")
	}
	contentType, body := c.shape(p)
	text, _ := messages.Marshal(body)
	c.Send(p.Status, contentType, append(text, '\n'))
}

func (c *Call) problemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		p := newProblem(cmp.Or(statuses[refusal.Code], http.StatusInternalServerError), refusal.Code, "%.2000s", refusal.Message)
		p.Reason, p.Index = refusal.Reason, refusal.Index
		return p
	}
	if errors.Is(err, context.Canceled) && c.Context().Err() != nil {
		return newProblem(statusGone, messages.RequestInvalid, "the connection was closed before the answer")
	}
	c.gate.config.Log.Error().Err(err).Str("request", c.id).Str("operation", c.operation).Msg("a request failed")
	return c.internal()
}

func (c *Call) internal() *Problem {
	return newProblem(http.StatusInternalServerError, messages.HostInternal, "the host failed; its log has more under the request id %s", c.id)
}
