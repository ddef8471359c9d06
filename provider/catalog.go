package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"troupe/messages"
	"troupe/registry"
)

// service is a provider of the catalogue that speaks one of the APIs.
type service struct {
	api, baseURL string
	// keyEnv and baseURLEnv name environment variables. Either may be empty.
	keyEnv, baseURLEnv string
	defaultModel       string
	models             []catwalk.Model
}

// ownServices are those for which the catalogue has no address, or no entry.
var ownServices = map[string]service{
	"anthropic": {api: Anthropic, baseURL: defaultBaseURLs[Anthropic], baseURLEnv: "ANTHROPIC_BASE_URL"},
	"openai":    {api: OpenAIResponses, baseURL: defaultBaseURLs[OpenAIResponses], baseURLEnv: "OPENAI_BASE_URL"},
	"gemini":    {api: OpenAI, baseURL: "https://generativelanguage.googleapis.com/v1beta/openai"},
	"vercel":    {api: OpenAI, baseURL: "https://ai-gateway.vercel.sh/v1"},
	"mistral":   {api: OpenAI, baseURL: "https://api.mistral.ai/v1", keyEnv: "MISTRAL_API_KEY"},
	"ollama":    {api: OpenAI, baseURL: "http://127.0.0.1:11434/v1"},
}

var catalogAPIs = map[catwalk.Type]string{
	catwalk.TypeOpenAI:       OpenAI,
	catwalk.TypeOpenAICompat: OpenAI,
	catwalk.TypeOpenRouter:   OpenAI,
	catwalk.TypeAnthropic:    Anthropic,
}

// services parses the catalogue. Nothing keeps it: a host needs it only as it starts.
func services() map[string]service {
	all := maps.Clone(ownServices)
	for _, entry := range embedded.GetAll() {
		s, own := ownServices[string(entry.ID)]
		if !own {
			s = service{api: catalogAPIs[entry.Type], baseURL: entry.APIEndpoint}
		}
		s.keyEnv, s.defaultModel, s.models = strings.TrimPrefix(entry.APIKey, "$"), entry.DefaultLargeModelID, entry.Models
		if s.api != "" && s.keyEnv != "" && strings.HasPrefix(s.baseURL, "https://") {
			all[string(entry.ID)] = s
		}
	}
	return all
}

var snapshotDate = regexp.MustCompile(`-\d{8}$`)

// model finds a model by its id, or else by the alias that leaves out its date.
func (s service) model(name string) (catwalk.Model, bool) {
	for _, model := range s.models {
		if model.ID == name {
			return model, true
		}
	}
	for _, model := range s.models {
		if snapshotDate.ReplaceAllString(model.ID, "") == name {
			return model, true
		}
	}
	return catwalk.Model{}, false
}

// priceOf returns nil for a model that the catalogue lists at no cost, as it does those of a subscription.
// Services differ in which of its two rates for a cache is for reading. Reading is never dearer
// than plain input, and writing never cheaper.
func priceOf(model catwalk.Model, cacheTTL time.Duration) *messages.Price {
	if model.CostPer1MIn <= 0 && model.CostPer1MOut <= 0 {
		return nil
	}
	cached := model.CostPer1MIn
	for _, rate := range []float64{model.CostPer1MInCached, model.CostPer1MOutCached} {
		if rate > 0 {
			cached = min(cached, rate)
		}
	}
	write := max(model.CostPer1MIn, model.CostPer1MInCached)
	if cacheTTL == time.Hour {
		// The catalogue has only the rate of Claude's shorter lifetime.
		write = 2 * model.CostPer1MIn
	}
	return &messages.Price{Input: model.CostPer1MIn, Cached: &cached, CacheWrite: &write, Output: model.CostPer1MOut}
}

// lookUp finds a model by its endpoint's host and its name.
func lookUp(base *url.URL, name string) (catwalk.Model, bool) {
	// The catalogue has only public services, so a local one need not pay for parsing it.
	if base.Scheme != "https" || net.ParseIP(base.Hostname()) != nil {
		return catwalk.Model{}, false
	}
	all := services()
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if model, ok := all[id].model(name); ok && strings.HasPrefix(all[id].baseURL+"/", "https://"+base.Host+"/") {
			return model, true
		}
	}
	return catwalk.Model{}, false
}

// FromCatalog returns the model that spec names as PROVIDER/NAME, under that name.
// The key comes from the provider's usual environment variable. A model that is
// newer than the catalogue works too, with its window and image support unknown.
// Each edit may change the config before the model is made, to set its HTTPClient for one.
func FromCatalog(spec string, getenv func(string) string, edits ...func(*Config)) (registry.Model, error) {
	all := services()
	id, name, _ := strings.Cut(spec, "/")
	s, known := all[id]
	switch {
	case !known:
		return registry.Model{}, fmt.Errorf("%.80q is not PROVIDER/NAME with a known provider; choose from: %s",
			spec, strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	case name == "":
		return registry.Model{}, fmt.Errorf("%q names no model; write %s/%s", spec, id, cmp.Or(s.defaultModel, "NAME"))
	}
	config := Config{API: s.api, BaseURL: s.baseURL, Model: name}
	if s.keyEnv != "" {
		if config.APIKey = getenv(s.keyEnv); config.APIKey == "" {
			return registry.Model{}, fmt.Errorf("%s needs a key: set the environment variable %s", spec, s.keyEnv)
		}
	}
	if s.baseURLEnv != "" {
		config.BaseURL = cmp.Or(getenv(s.baseURLEnv), s.baseURL)
	}
	for _, edit := range edits {
		edit(&config)
	}
	model, err := build(spec, config, func(*url.URL, string) (catwalk.Model, bool) { return s.model(name) })
	if err != nil {
		return model, fmt.Errorf("%s: %w", spec, err)
	}
	return model, nil
}
