// Package provider makes the models that a host offers: from a [Config], from the
// embedded catalogue, or the built-in [Echo].
//
// Making a model calls no service; [Check] does. A model never follows a redirect,
// and no error of this package or of a model holds a key.
package provider

import (
	"cmp"
	"net/url"
	"strings"

	"charm.land/catwalk/pkg/catwalk"

	"troupe/internal/provider/anthropic"
	"troupe/internal/provider/echo"
	"troupe/internal/provider/ollama"
	"troupe/internal/provider/openai"
	"troupe/internal/provider/responses"
	"troupe/internal/provider/wire"
	"troupe/messages"
	"troupe/registry"
)

// maxDefaultTokens bounds the limit that the catalogue gives a model which must
// have one. A request sets that much of the context window aside.
const maxDefaultTokens = 32_000

// New returns a model under a name. What the config leaves open comes from the
// catalogue, if that knows the model at that endpoint. Its error is a *[FieldError].
func New(name string, config Config) (registry.Model, error) { return build(name, config, lookUp) }

func build(name string, config Config, catalog func(*url.URL, string) (catwalk.Model, bool)) (registry.Model, error) {
	options, err := config.options()
	if err != nil {
		return registry.Model{}, err
	}
	model := registry.Model{ModelInfo: messages.ModelInfo{
		Name:          name,
		Origin:        config.API + ":" + options.BaseURL.Host + strings.TrimRight(options.BaseURL.Path, "/") + ":" + config.Model,
		Images:        config.Images,
		ContextWindow: config.ContextWindow,
		Price:         config.Price,
		MaxImages:     cmp.Or(config.MaxImages, options.Profile.MaxImages, registry.DefaultMaxImages),
		MaxImageBytes: cmp.Or(config.MaxImageBytes, registry.DefaultMaxImageBytes),
	}}
	model.Service = registry.Service{Provider: providerName(config.API, options.Profile), Model: config.Model}
	if known, ok := catalog(options.BaseURL, config.Model); ok {
		model.Images = cmp.Or(model.Images, new(known.SupportsImages))
		model.ContextWindow = cmp.Or(model.ContextWindow, int(known.ContextWindow))
		model.Price = cmp.Or(model.Price, priceOf(known, config.CacheTTL))
		if config.API == Anthropic {
			options.MaxTokens = cmp.Or(options.MaxTokens, min(int(known.DefaultMaxTokens), maxDefaultTokens))
		}
	}
	if options.ReasoningEffort == "none" {
		model.Provider = newLeastThinking(config.API, options)
	} else {
		model.Provider = connect(config.API, options)
	}
	model.Provider = adapt(model.Provider, config.API, options.Profile)
	return model, nil
}

// conventionalNames are OpenTelemetry's names for the services whose profiles have others.
var conventionalNames = map[string]string{"gemini": "gcp.gemini", "mistral": "mistral_ai"}

// providerName names a service that is not known by the maker of its API.
func providerName(api string, profile wire.Profile) string {
	if profile.Name == "generic" {
		return strings.TrimSuffix(api, "-responses")
	}
	return cmp.Or(conventionalNames[profile.Name], profile.Name)
}

// connect returns a provider that speaks api.
func connect(api string, options wire.Options) registry.Provider {
	var format wire.Format
	switch api {
	case Anthropic:
		format = anthropic.New(options)
	case OpenAIResponses:
		format = responses.New(options)
	default:
		format = openai.New(options)
	}
	return &ollama.Guard{Client: wire.NewClient(format, options), Options: options}
}

// Echo returns the model named "echo", which needs no service. It says that it is
// not a language model, repeats the text that it is sent and describes the images.
func Echo() registry.Model {
	return registry.Model{
		ModelInfo: messages.ModelInfo{
			Name: "echo", Origin: "echo", Images: new(true), ContextWindow: echo.ContextWindow, Price: &messages.Price{},
			MaxImages: registry.DefaultMaxImages, MaxImageBytes: registry.DefaultMaxImageBytes,
		},
		Provider: echo.Provider{},
	}
}
