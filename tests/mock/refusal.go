package mock

import (
	"cmp"
	"fmt"
	"net/http"

	"troupe/internal/provider/wire"
)

type object = map[string]any

// refusal is an error in any API's words.
type refusal struct {
	status        int
	code, message string
}

// limit returns the refusal of a valid request, or the zero value.
func (o Options) limit(r *Request) refusal {
	switch images := len(r.Images()); {
	case o.MaxBodyBytes > 0 && len(r.Body) > o.MaxBodyBytes:
		return refusal{status: http.StatusRequestEntityTooLarge, message: "The request exceeds the maximum size."}
	case o.TextOnly && images > 0 && o.Dialect == "llama.cpp":
		return refusal{status: http.StatusInternalServerError, message: "image input is not supported"}
	case o.TextOnly && images > 0:
		return refusal{status: http.StatusBadRequest, message: "This model takes only text."}
	case o.MaxImages > 0 && images > o.MaxImages:
		return refusal{status: http.StatusBadRequest, message: fmt.Sprintf("At most %d images may be sent.", o.MaxImages)}
	case len(r.Tools) > o.maxTools(r.API):
		return refusal{status: http.StatusBadRequest, code: "array_above_max_length", message: fmt.Sprintf("Invalid 'tools': %d are too many.", len(r.Tools))}
	case o.Dialect != "ollama" && o.ContextWindow > 0 && r.Tokens() > o.ContextWindow:
		return overflow(r, o.ContextWindow)
	case o.BindThinking && r.unbound:
		return refusal{status: http.StatusBadRequest, message: "Invalid `signature` in `thinking` block. The block is bound to a different conversation."}
	}
	return refusal{}
}

func overflow(r *Request, window int) refusal {
	if r.API == Anthropic {
		return refusal{status: http.StatusBadRequest, message: fmt.Sprintf("prompt is too long: %d tokens > %d maximum", r.Tokens(), window)}
	}
	return refusal{status: http.StatusBadRequest, code: "context_length_exceeded", message: fmt.Sprintf("The input has %d tokens, and the limit is %d.", r.Tokens(), window)}
}

var errorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error", 404: "not_found_error",
	413: "request_too_large", 422: "invalid_request_error", 429: "rate_limit_error", 503: "overloaded_error", 529: "overloaded_error",
}

func (f refusal) kind() string { return cmp.Or(errorTypes[f.status], "api_error") }

func (f refusal) body(api API) object {
	if api == Anthropic {
		return object{"type": "error", "error": object{"type": f.kind(), "message": f.message}}
	}
	problem := object{"type": f.kind(), "message": f.message, "param": nil, "code": nil}
	if f.code != "" {
		problem["code"] = f.code
	}
	return object{"error": problem}
}

func (f refusal) write(w http.ResponseWriter, api API) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	_, _ = w.Write(wire.Marshal(f.body(api)))
}
