package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/internal/provider/secret"
	"troupe/messages"
)

// problem is an error in any of the shapes that services use.
type problem struct {
	Error    jsontext.Value `json:"error"`
	Message  jsontext.Value `json:"message"`
	Detail   jsontext.Value `json:"detail"`
	Type     jsontext.Value `json:"type"`
	Code     jsontext.Value `json:"code"`
	Details  jsontext.Value `json:"details"`
	Metadata struct {
		// Raw is what a gateway's upstream said.
		Raw jsontext.Value `json:"raw"`
	} `json:"metadata"`
}

// readProblem returns an error's message, the labels that classify it and, if its
// code is an HTTP status, that status.
func readProblem(text []byte) (message, labels string, status int) {
	text = bytes.TrimSpace(text)
	var list []jsontext.Value
	if Unmarshal(text, &list) == nil && len(list) > 0 {
		text = list[0]
	}
	var outer problem
	if Unmarshal(text, &outer) != nil {
		return Plain(text), "", 0
	}
	p := outer
	if outer.Error.Kind() == '{' {
		p = problem{}
		_ = Unmarshal(outer.Error, &p)
	}
	message = cmp.Or(Plain(p.Message), Plain(p.Error), Plain(p.Detail), string(text))
	if raw := Plain(p.Metadata.Raw); raw != "" {
		message += ": " + raw
	}
	if code, err := strconv.Atoi(Plain(p.Code)); err == nil && code >= 400 && code < 600 {
		status = code
	}
	return message, string(p.Type) + string(p.Code) + string(p.Details), status
}

// Plain returns a JSON string's text, and anything else as it is written.
func Plain(value []byte) string {
	var text string
	if len(value) == 0 || Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Present reports whether a member was sent, and not as null.
func Present(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

// Failure reads an error that came inside a stream.
func Failure(text []byte) *messages.Failure {
	message, labels, status := readProblem(text)
	return &messages.Failure{
		Kind:       classify(status, labels, message),
		Status:     status,
		RetryAfter: waitIn(text),
		Message:    "the model's service reported an error: " + message,
	}
}

// refusal reads a response whose status is not 200.
func refusal(response *http.Response, text []byte) *messages.Failure {
	status := response.StatusCode
	message, labels, _ := readProblem(text)
	if status/100 == 3 {
		message = "a redirect, which is not followed; set base_url to the final address"
	}
	return &messages.Failure{
		Kind:       classify(status, labels, message),
		Status:     status,
		RetryAfter: cmp.Or(retryAfter(response.Header), waitIn(text)),
		Message:    fmt.Sprintf("the model's service answered %d: %s", status, cmp.Or(message, http.StatusText(status))),
	}
}

// failurePatterns are the labels and phrases that identify a failure better than its status does. The first match wins.
var failurePatterns = []struct {
	kind            messages.FailureKind
	labels, phrases []string
}{
	{messages.FailureQuota,
		[]string{"insufficient_quota", "spend_limit", "credit_balance_exhausted", "billing_"},
		[]string{"credit balance is too low", "api usage limits"}},
	{messages.FailureOverflow,
		[]string{"context_length_exceeded", "exceed_context_size_error"},
		// The last phrase means that one request exceeds a token rate, so only a smaller request can succeed.
		[]string{"prompt is too long", "input is too long", "context length", "context window", "context size", "context limit",
			"maximum prompt length", "maximum model length", "exceeds the maximum number of tokens", "request too large for"}},
	{messages.FailureRefused,
		[]string{"content_filter", "policy_violation", "invalid_prompt", "bio_policy", "cyber_policy", "data_inspection_failed"},
		[]string{"content exists risk", "input was flagged", "requires moderation", "prohibited_content"}},
	{messages.FailureAuth,
		[]string{"authentication_error", "permission_error", "invalid_api_key", "API_KEY_INVALID"},
		[]string{"api key not valid", "pass a valid api key", "incorrect api key"}},
	{messages.FailureOverloaded, []string{"overloaded"}, nil},
	{messages.FailureRateLimit, []string{"rate_limit"}, nil},
}

func classify(status int, labels, message string) messages.FailureKind {
	message = strings.ToLower(message)
	for _, sign := range failurePatterns {
		if containsAny(labels, sign.labels) || containsAny(message, sign.phrases) {
			return sign.kind
		}
	}
	switch status {
	case 0:
		if containsAny(labels, []string{"invalid_", "not_found", "request_too_large", "image", "data_residency"}) {
			return messages.FailureRequest
		}
		return messages.FailureServer
	case http.StatusUnauthorized, http.StatusForbidden:
		return messages.FailureAuth
	case http.StatusPaymentRequired:
		return messages.FailureQuota
	case http.StatusTooManyRequests:
		return messages.FailureRateLimit
	case http.StatusServiceUnavailable, 529:
		return messages.FailureOverloaded
	case http.StatusRequestTimeout, http.StatusConflict:
		return messages.FailureServer
	}
	if status >= 500 {
		return messages.FailureServer
	}
	return messages.FailureRequest
}

func containsAny(text string, pieces []string) bool {
	return slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(text, piece) })
}

func secretsOf(options Options) secret.Set {
	values := slices.AppendSeq([]string{options.APIKey}, maps.Values(options.Headers))
	for name, query := range options.BaseURL.Query() {
		if name != "api-version" {
			values = append(values, query...)
		}
	}
	return secret.NewSet(values...)
}

func blamesReasoning(failure *messages.Failure) bool {
	return failure.Kind == messages.FailureRequest && containsAny(strings.ToLower(failure.Message), []string{"thinking", "signature", "encrypted", "'rs_"})
}
