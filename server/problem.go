package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
)

const problemType = "application/problem+json"

var statuses = map[messages.Code]int{
	messages.RequestUnauthorized:       http.StatusUnauthorized,
	messages.RequestForbidden:          http.StatusForbidden,
	messages.SessionNotFound:           http.StatusNotFound,
	messages.SubagentNotFound:          http.StatusNotFound,
	messages.MessageNotFound:           http.StatusNotFound,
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
	messages.HostStorageFull:           http.StatusInsufficientStorage,
}

// retryAfter is in seconds.
var retryAfter = map[int]string{
	http.StatusTooManyRequests:     "1",
	http.StatusServiceUnavailable:  "1",
	http.StatusInsufficientStorage: "30",
}

// problem is a refusal as RFC 9457 has it.
type problem struct {
	Title  string          `json:"title"`
	Status int             `json:"status"`
	Detail string          `json:"detail" doc:"What is wrong and what to do, for a person."`
	Code   messages.Code   `json:"code" doc:"What is wrong, for a program."`
	Reason messages.Reason `json:"reason,omitempty" doc:"What is wrong with an image."`
	Index  *int            `json:"index,omitzero" doc:"The image at fault, counting the message's images from 0."`
}

func newProblem(status int, code messages.Code, format string, args ...any) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (p *problem) Error() string { return p.Detail }

// GetStatus makes a problem a [huma.StatusError].
func (p *problem) GetStatus() int { return p.Status }

// ContentType makes a problem a [huma.ContentTypeFilter].
func (p *problem) ContentType(string) string { return problemType }

// parameterProblem shapes the errors that huma raises itself, which here are all about parameters.
func parameterProblem(status int, message string, errs ...error) huma.StatusError {
	if detail, ok := errors.AsType[*huma.ErrorDetail](errors.Join(errs...)); ok {
		message = fmt.Sprintf("%.80s: %.200s", detail.Location, detail.Message)
	}
	return newProblem(status, messages.RequestInvalid, "%s", message)
}

func (c *call) refuse(err error) {
	p := c.problemOf(err)
	if seconds := retryAfter[p.Status]; seconds != "" {
		c.Header().Set("Retry-After", seconds)
	}
	if p.Status == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", "Bearer")
	}
	text, _ := messages.Marshal(p)
	c.send(p.Status, problemType, append(text, '\n'))
}

func (c *call) problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		p := newProblem(cmp.Or(statuses[refusal.Code], http.StatusInternalServerError), refusal.Code, "%.2000s", refusal.Message)
		p.Reason, p.Index = refusal.Reason, refusal.Index
		return p
	}
	if errors.Is(err, context.Canceled) && c.ctx().Err() != nil {
		return newProblem(statusGone, messages.RequestInvalid, "the connection was closed before the answer")
	}
	c.server.config.Log.Error().Err(err).Str("request", c.id).Str("operation", c.operation).Msg("a request failed")
	return c.internal()
}

func (c *call) internal() *problem {
	return newProblem(http.StatusInternalServerError, messages.HostInternal, "the host failed; its log has more under the request id %s", c.id)
}

func invalid(format string, args ...any) error {
	return messages.Errorf(messages.RequestInvalid, format, args...)
}
