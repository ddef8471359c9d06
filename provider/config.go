package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

// The APIs that a model may speak.
const (
	// OpenAI is Chat Completions, which most servers speak.
	OpenAI          = "openai"
	OpenAIResponses = "openai-responses"
	Anthropic       = "anthropic"
)

var defaultBaseURLs = map[string]string{
	OpenAI:          "https://api.openai.com/v1",
	OpenAIResponses: "https://api.openai.com/v1",
	Anthropic:       "https://api.anthropic.com",
}

// Config describes a model. API and Model are required.
type Config struct {
	API string
	// BaseURL is as the API's official SDK takes it: with /v1 for OpenAI's two, and
	// without for Anthropic's. It defaults to the service of the API's maker.
	BaseURL string
	// Model is the service's name for the model.
	Model  string
	APIKey string
	// Images is nil where support is unknown.
	Images *bool
	// ContextWindow is in tokens. MaxImages and MaxImageBytes bound one request's
	// images, counted in base64. MaxTokens bounds one reply.
	ContextWindow, MaxImages, MaxImageBytes, MaxTokens int
	// Price is nil for the catalogue's, if that has one.
	Price *messages.Price
	// ReasoningEffort is a level that the model knows, such as "low" or "high". With
	// "none", a model that always thinks does so as little as it can.
	ReasoningEffort string
	// Profile names the service whose quirks requests follow. It defaults by BaseURL.
	Profile string
	// Headers and ExtraBody add to each request, or replace a header or a top-level
	// member of it. A nil value in ExtraBody removes the member.
	Headers   map[string]string
	ExtraBody map[string]any
	// StallTimeout is how long the service may stay silent. It defaults to 5 minutes.
	// The service may send keep-alives and no content for three times as long.
	StallTimeout time.Duration
	// CacheTTL is how long the service keeps a prompt in its cache after its last use: 5 minutes or
	// an hour for Claude, and 24 hours on OpenAI. With 0 the service's default holds.
	CacheTTL time.Duration
	// HTTPClient, unless nil, sends the requests: for a proxy, client certificates or
	// tracing. It follows no redirect, whatever its CheckRedirect. Its Timeout bounds
	// a whole streamed reply, so prefer StallTimeout.
	HTTPClient *http.Client
}

// FieldError says what is wrong with a [Config].
type FieldError struct {
	// Field is in snake_case, such as "base_url".
	Field   string
	Problem string
}

func (e *FieldError) Error() string { return e.Field + " " + e.Problem }

func fieldError(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// options checks the config and fills in its defaults.
func (c Config) options() (wire.Options, error) {
	if err := cmp.Or(c.checkNames(), c.checkLimits(), c.checkExtras()); err != nil {
		return wire.Options{}, err
	}
	base, err := c.baseURL()
	if err != nil {
		return wire.Options{}, err
	}
	profile, known := wire.ProfileNamed(c.Profile)
	if c.Profile == "" {
		profile = wire.ProfileAt(base)
	} else if !known {
		return wire.Options{}, fieldError("profile", "is %.80q; choose from: %s", c.Profile, strings.Join(wire.ProfileNames(), ", "))
	}
	options := wire.Options{
		BaseURL: base, Model: c.Model, APIKey: strings.TrimSpace(c.APIKey), MaxTokens: c.MaxTokens, ReasoningEffort: c.ReasoningEffort,
		Profile: profile.For(c.Model), Headers: c.Headers, ExtraBody: maps.Clone(c.ExtraBody), StallTimeout: c.StallTimeout,
		HTTPClient: c.HTTPClient,
	}
	options.LongCache, err = c.longCache(options)
	return options, err
}

// longCache reports whether CacheTTL is the longer of the service's lifetimes.
func (c Config) longCache(options wire.Options) (bool, error) {
	switch ttl := c.CacheTTL; {
	case ttl == 0:
		return false, nil
	case c.API == Anthropic || c.API == OpenAI && options.CachesThroughGateway():
		if ttl != 5*time.Minute && ttl != time.Hour {
			return false, fieldError("cache_ttl", `is %s; Claude's cache takes "5m" or "1h"`, ttl)
		}
		return ttl == time.Hour, nil
	case !options.Profile.CacheKey:
		return false, fieldError("cache_ttl", `can't be chosen with the profile %s; leave it out, or set profile = "openai" for a proxy of OpenAI`, options.Profile.Name)
	case ttl != 24*time.Hour:
		return false, fieldError("cache_ttl", `is %s; OpenAI's cache takes only "24h"`, ttl)
	default:
		return true, nil
	}
}

func (c Config) checkNames() error {
	switch {
	case defaultBaseURLs[c.API] == "":
		return fieldError("api", "is %.80q; choose from: %s, %s, %s", c.API, OpenAI, OpenAIResponses, Anthropic)
	case messages.Blank(c.Model):
		return fieldError("model", "is missing; give the service's name for the model")
	case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(c.APIKey)):
		return fieldError("api_key", "holds a line break or another control character")
	}
	return nil
}

func (c Config) checkLimits() error {
	if err := c.Price.Check(); err != nil {
		return fieldError("price", "%v", err)
	}
	limits := map[string]int64{
		"context_window": int64(c.ContextWindow), "max_images": int64(c.MaxImages), "max_image_bytes": int64(c.MaxImageBytes),
		"max_tokens": int64(c.MaxTokens), "stall_timeout": int64(c.StallTimeout),
	}
	for _, field := range slices.Sorted(maps.Keys(limits)) {
		if limits[field] < 0 {
			return fieldError(field, "is negative; leave it out for the default")
		}
	}
	return nil
}

func (c Config) checkExtras() error {
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fieldError("headers", "has %.80q, whose name or value can't be sent in a header", name)
		}
	}
	for _, name := range []string{"model", "stream", "system", "messages", "input", "tools"} {
		if _, set := c.ExtraBody[name]; set {
			return fieldError("extra_body", "can't set %q, which each request fills in", name)
		}
	}
	if _, err := messages.Marshal(c.ExtraBody); err != nil {
		return fieldError("extra_body", "can't be sent as JSON: %v", err)
	}
	return nil
}

// baseURL's errors don't quote the URL, which may hold a key.
func (c Config) baseURL() (*url.URL, error) {
	base, err := url.Parse(cmp.Or(c.BaseURL, defaultBaseURLs[c.API]))
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, fieldError("base_url", "must be an http or https URL, such as %s", defaultBaseURLs[c.API])
	case base.User != nil:
		return nil, fieldError("base_url", "can't hold a user or a password; send them as an Authorization header")
	}
	suffixes := []string{"/chat/completions", "/responses"}
	if c.API == Anthropic {
		suffixes = []string{"/v1/messages", "/v1"}
	}
	for _, suffix := range suffixes {
		if strings.HasSuffix(strings.TrimRight(base.Path, "/"), suffix) {
			return nil, fieldError("base_url", "ends in %s, which each request adds; leave that out", suffix)
		}
	}
	return base, nil
}
