// Package anthropic speaks the Messages API. Requests mark their prefix for the
// prompt cache, and thinking goes back unchanged, with its signature.
package anthropic

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

const (
	// The API requires a limit. Claude's leaves room for an answer after long thinking.
	// Any other model may have a small window, of which the limit is set aside.
	claudeMaxTokens, otherMaxTokens = 32_000, 8192

	minBudget   = 1024
	bindingBeta = "thinking-binding-controls-2026-08-01"
)

// budgets turn an effort into tokens, for models that take no effort.
var budgets = map[string]int{"minimal": minBudget, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32768}

// beforeAdaptive matches the Claude models up to 4.5, which think on a budget.
var beforeAdaptive = regexp.MustCompile(`claude-(3|[a-z]+-4([-.][015])?([-@]\d{8}|-latest|$))`)

// Format is the Messages API for one model.
type Format struct {
	wire.Options
	members map[string]any
	head    string
	// thinking is the member that turns thinking on, unless extra_body has its own.
	thinking string
	adaptive bool
	// cacheMark is the member that makes a block the end of a cached prefix.
	cacheMark string
}

// New returns the format.
func New(options wire.Options) *Format {
	f := &Format{Options: options, adaptive: strings.Contains(options.Model, "claude") && !beforeAdaptive.MatchString(options.Model)}
	f.cacheMark = `,"cache_control":` + string(wire.Marshal(options.CacheControl()))
	limit := cmp.Or(options.MaxTokens, defaultMaxTokens(options.Model))
	members := map[string]any{"max_tokens": limit}
	var thinking map[string]any
	switch effort := options.ReasoningEffort; {
	case effort == "none":
		members["thinking"] = map[string]any{"type": "disabled"}
	case f.adaptive:
		thinking = map[string]any{"type": "adaptive"}
		if effort != "" {
			members["output_config"] = map[string]string{"effort": effort}
			thinking["display"] = "summarized"
		}
		if f.dropsUnbound() {
			thinking["block_binding"] = map[string]string{"prefix_mismatch_behavior": "drop_block"}
		}
	case effort != "" && limit > minBudget:
		budget := max(min(cmp.Or(budgets[effort], budgets["medium"]), limit/2), minBudget)
		thinking = map[string]any{"type": "enabled", "budget_tokens": budget}
	}
	if _, configured := options.ExtraBody["thinking"]; thinking != nil && !configured {
		f.thinking = `,"thinking":` + string(wire.Marshal(thinking))
	}
	f.members, f.head = members, wire.Head(members, options)
	return f
}

func defaultMaxTokens(model string) int {
	// Most Claude 3 models refuse the higher limit.
	if strings.Contains(model, "claude") && !strings.Contains(model, "claude-3") {
		return claudeMaxTokens
	}
	return otherMaxTokens
}

func (f *Format) dropsUnbound() bool { return f.adaptive && f.Profile.DropUnboundThinking }

// Endpoint implements [wire.Format].
func (f *Format) Endpoint() (string, http.Header) {
	header := http.Header{"Anthropic-Version": {"2023-06-01"}}
	if f.APIKey != "" {
		header.Set("X-Api-Key", f.APIKey)
	}
	if f.dropsUnbound() {
		header.Set("Anthropic-Beta", bindingBeta)
	}
	return "v1/messages", header
}

// thinks reports whether a request turns thinking on.
func (f *Format) thinks(history []messages.ModelMessage) bool {
	if f.adaptive {
		// With no effort set, thinking in the history shows that it is on by default.
		return f.ReasoningEffort != "" || slices.ContainsFunc(history, hasReasoning)
	}
	// Thinking on a budget can't begin inside a tool loop that began without it.
	thought := true
	for _, message := range slices.Backward(history) {
		if message.Role == messages.RoleAssistant {
			if !wire.Has(message.Content, messages.BlockToolCall) {
				break
			}
			thought = hasReasoning(message)
		}
	}
	return thought
}

func hasReasoning(message messages.ModelMessage) bool {
	return wire.Has(message.Content, messages.BlockReasoning)
}
