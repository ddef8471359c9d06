package wire

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"troupe/internal/toolschema"
)

// Profile says how a service's requests differ from its API's. The zero value
// suits any server that keeps to the API. Replies need no profile: every
// service's are read by the same tolerant decoder.
type Profile struct {
	Name string
	// address is the host name or ":port" that selects the profile by itself.
	address string
	// MaxImages bounds a request's images, unless it is 0.
	MaxImages int
	// MaxChatTools is how many tools the service takes over Chat Completions, unless it is 0.
	MaxChatTools int
	// Schemas are the service's demands on the schemas of tools.
	Schemas toolschema.Rules

	// OutputWithTools says that Chat Completions takes an output schema beside tools. Most
	// servers enforce the schema from the first token, and the model can then call no tool.
	OutputWithTools bool
	// NoOutputMode says that Chat Completions takes no output schema.
	NoOutputMode bool

	// CacheKey sends the key that routes a conversation's requests to one cache.
	CacheKey bool
	// DropUnboundThinking asks the service to drop the thinking that a changed
	// history has made invalid, where it would refuse the request.
	DropUnboundThinking bool
	// DropsStart says that the service cuts a request that is too long, and answers it.
	DropsStart bool

	// OldMaxTokens sends max_tokens for max_completion_tokens.
	OldMaxTokens bool
	// NoStreamOptions leaves out the request for usage, which comes unasked.
	NoStreamOptions bool
	// Gateway nests the effort in a reasoning object, and turns Claude's cache on.
	Gateway bool
	// AlwaysReasoning gives every assistant message its reasoning, if only an empty one.
	AlwaysReasoning bool
	// ReasonedCalls gives every message with a tool call reasoning that is not empty.
	ReasonedCalls bool
	// AutoCaching asks Vercel's gateway to mark the prefix for models that need marks.
	AutoCaching bool
	// SignCalls marks the calls of other models as exempt from a signature.
	SignCalls bool
	// ShortCallIDs maps call ids to nine letters and digits.
	ShortCallIDs bool
	// BridgeResults puts an assistant message between a tool's and a user's.
	BridgeResults bool
}

var profiles = []Profile{
	{Name: "generic", MaxChatTools: 128},
	{Name: "openai", address: "api.openai.com", MaxChatTools: 128, CacheKey: true, OutputWithTools: true},
	{Name: "anthropic", address: "api.anthropic.com", DropUnboundThinking: true},
	{Name: "deepseek", address: "api.deepseek.com", MaxChatTools: 128, OldMaxTokens: true, AlwaysReasoning: true, NoOutputMode: true},
	{Name: "gemini", address: "generativelanguage.googleapis.com", MaxChatTools: 512, Schemas: toolschema.Rules{OpenAPI: true}, SignCalls: true},
	{Name: "mistral", address: "api.mistral.ai", MaxImages: 8, OldMaxTokens: true, NoStreamOptions: true, ShortCallIDs: true, BridgeResults: true},
	{Name: "ollama", address: ":11434", OldMaxTokens: true, DropsStart: true},
	{Name: "openrouter", address: "openrouter.ai", MaxChatTools: 128, OldMaxTokens: true, Gateway: true},
	{Name: "kimi", address: "api.moonshot.ai", MaxChatTools: 128, ReasonedCalls: true},
	{Name: "vercel", address: "ai-gateway.vercel.sh", MaxChatTools: 128, AutoCaching: true},
	{Name: "llama.cpp"},
	{Name: "vllm"},
}

// ProfileNamed finds a profile.
func ProfileNamed(name string) (Profile, bool) {
	i := slices.IndexFunc(profiles, func(p Profile) bool { return p.Name == name })
	return profiles[max(i, 0)], i >= 0
}

// ProfileAt returns the profile of the service at base.
func ProfileAt(base *url.URL) Profile {
	i := slices.IndexFunc(profiles, func(p Profile) bool { return p.address == base.Hostname() || p.address == ":"+base.Port() })
	return profiles[max(i, 0)]
}

var mistralModel = regexp.MustCompile(`(?i)(mis|mix|pix|minis|magis|devs|codes)tral`)

// For adds the quirks that a model has whichever service hosts it.
func (p Profile) For(model string) Profile {
	// Kimi's instruct models don't think, and some of their hosts refuse the member.
	if name := strings.ToLower(model); strings.Contains(name, "kimi") && !strings.Contains(name, "instruct") {
		p.ReasonedCalls = true
	}
	if mistralModel.MatchString(model) {
		p.ShortCallIDs, p.BridgeResults = true, true
	}
	model = strings.ToLower(model)
	p.AlwaysReasoning = p.AlwaysReasoning || strings.Contains(model, "deepseek")
	p.Schemas.PlainNames = p.Schemas.PlainNames || strings.Contains(model, "claude")
	p.Schemas.ClosedOutput = strings.Contains(model, "claude")
	p.Schemas.OpenAPI = p.Schemas.OpenAPI || strings.Contains(model, "gemini")
	return p
}

// ProfileNames lists the profiles.
func ProfileNames() []string {
	names := make([]string, len(profiles))
	for i, profile := range profiles {
		names[i] = profile.Name
	}
	return names
}
