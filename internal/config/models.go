package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
)

// models offers the file's models, then the one that a flag names. Only the flag's faults are returned.
func (l *loader) models(flag string) error {
	host := &l.config.Host
	for _, name := range inOrder(l.document, "models", l.file.Models) {
		host.Models = append(host.Models, l.model(name, l.file.Models[name]))
	}
	switch {
	case flag == "" && len(host.Models) > 0, slices.Contains(l.modelNames(), flag):
	case flag == "", flag == provider.Echo().Name:
		host.Models = append(host.Models, provider.Echo())
	default:
		model, err := provider.FromCatalog(flag, l.getenv)
		if err != nil {
			return fmt.Errorf("--model: %w", err)
		}
		host.Models = append(host.Models, model)
	}
	for i := range host.Models {
		l.fallbacks(&host.Models[i])
	}
	if host.DefaultModel = l.choose(key{"default_model"}, l.file.DefaultModel, l.modelNames()...); flag != "" {
		host.DefaultModel = flag
	}
	return nil
}

func (l *loader) fallbacks(model *registry.Model) {
	others := slices.DeleteFunc(l.modelNames(), func(name string) bool { return name == model.Name })
	if names := l.file.Models[model.Name].Fallback; len(names) > 0 {
		model.Fallback = l.chooseEach(key{"models", model.Name, "fallback"}, names, others)
	}
}

func (l *loader) modelNames() (names []string) {
	for _, model := range l.config.Host.Models {
		names = append(names, model.Name)
	}
	return names
}

func (l *loader) model(name string, table modelTable) registry.Model {
	k := key{"models", name}
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
		l.fail(k, "needs a name without spaces")
	}
	extra := map[string]any{}
	maps.Copy(extra, table.ExtraBody)
	for _, member := range table.OmitBody {
		extra[strings.TrimSpace(member)] = nil
	}
	model, err := provider.New(name, provider.Config{
		API:             strings.TrimSpace(table.API),
		BaseURL:         strings.TrimSpace(table.BaseURL),
		Model:           strings.TrimSpace(table.Model),
		APIKey:          l.secret(k.at("api_key_env"), table.APIKeyEnv),
		Images:          table.Images,
		ContextWindow:   int(table.ContextWindow),
		MaxImages:       int(table.MaxImages),
		MaxImageBytes:   int(table.MaxImageBytes),
		MaxTokens:       int(table.MaxTokens),
		Price:           l.price(k.at("price"), table.Price),
		ReasoningEffort: strings.TrimSpace(table.ReasoningEffort),
		Profile:         strings.TrimSpace(table.Profile),
		Headers:         l.headers(k, table.Headers, table.HeadersEnv),
		ExtraBody:       extra,
		CacheTTL:        time.Duration(table.CacheTTL),
		StallTimeout:    time.Duration(table.StallTimeout),
	})
	l.failField(k, err)
	// A faulty model keeps its name, so that keys which cite it are not at fault too.
	model.Name = name
	return model
}

func (l *loader) price(k key, table *priceTable) *messages.Price {
	if table == nil {
		return nil
	}
	if table.Input == nil || table.Output == nil {
		l.fail(k, "needs both input and output, in dollars per million tokens")
		return &messages.Price{}
	}
	return &messages.Price{Input: float64(*table.Input), Cached: (*float64)(table.Cached), CacheWrite: (*float64)(table.CacheWrite), Output: float64(*table.Output)}
}

// indirect lists the keys that fill in a field from the environment.
var indirect = map[string][]string{"api_key": {"api_key_env"}, "headers": {"headers_env", "token_env"}, "env": {"pass_env"}}

// failField records an error, unless it is nil, at the key that set the field.
func (l *loader) failField(table key, err error) {
	if err == nil {
		return
	}
	fault, ok := errors.AsType[*provider.FieldError](err)
	if !ok {
		l.fail(table, "can't be used: %v", err)
		return
	}
	k := table.at(fault.Field)
	for _, other := range indirect[fault.Field] {
		if l.find(k) == 0 && l.find(table.at(other)) != 0 {
			k = table.at(other)
		}
	}
	l.fail(k, "%s", fault.Problem)
}

// headers joins a table's plain headers with those whose values are in the environment.
func (l *loader) headers(table key, plain, fromEnv map[string]string) map[string]string {
	headers := map[string]string{}
	maps.Copy(headers, plain)
	for name, variable := range fromEnv {
		headers[name] = strings.TrimSpace(l.secret(table.at("headers_env").at(name), variable))
	}
	return headers
}
