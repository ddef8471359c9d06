package mcp

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"troupe/internal/provider/secret"
	"troupe/mcp/internal/link"
	"troupe/provider"
)

// The policies for a tool.
const (
	// Ask makes each call wait for a person's approval.
	Ask = "ask"
	// AskUser is as Ask, and marks the question as one that the application may put to its user.
	AskUser = "ask-user"
	// Allow runs each call at once.
	Allow = "allow"
)

var policies = []string{Ask, AskUser, Allow}

// Config describes a server. It has a Command or a URL.
type Config struct {
	// Command is a program and its arguments. It runs in Dir, with Env and a few
	// basics, such as PATH, as its whole environment.
	Command []string
	Dir     string
	Env     map[string]string
	// URL is a streamable HTTP endpoint, or one of the older SSE transport. Headers
	// go with each request to it.
	URL     string
	Headers map[string]string
	// Approve is the policy for the server's tools, by default [Ask]. ApproveTools
	// makes exceptions, by the names that the server gives its tools.
	Approve      string
	ApproveTools map[string]string
	// Parallel lets the calls of one reply overlap even if they are not read-only.
	Parallel bool
	// Timeout bounds a call. It defaults to the registry's.
	Timeout time.Duration
}

// Check returns a *[provider.FieldError] if the config can't work.
func (c Config) Check() error {
	switch local := len(c.Command) > 0; {
	case local == (c.URL != ""):
		return fieldError("command", "or url must be set, and not both")
	case local && c.Command[0] == "":
		return fieldError("command", "must begin with a program")
	case local && len(c.Headers) > 0:
		return fieldError("headers", "goes with url; a command takes env")
	case !local && len(c.Env) > 0:
		return fieldError("env", "goes with command; a url takes headers")
	case !local && c.Dir != "":
		return fieldError("dir", "goes with command")
	case c.Timeout < 0:
		return fieldError("timeout", "is negative; leave it out for the default")
	}
	return cmp.Or(c.checkTransport(), c.checkPolicies())
}

func (c Config) checkTransport() error {
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "") {
		return fieldError("url", "must be an http or https URL")
	}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fieldError("headers", "has %.80q, whose name or value can't be sent in a header", name)
		}
	}
	for name := range c.Env {
		if name == "" || strings.Contains(name, "=") {
			return fieldError("env", "has a name that is empty or holds a =")
		}
	}
	return nil
}

func (c Config) checkPolicies() error {
	if c.Approve != "" && !slices.Contains(policies, c.Approve) {
		return fieldError("approve", "is %.80q; choose %s, %s or %s", c.Approve, Ask, AskUser, Allow)
	}
	for tool, policy := range c.ApproveTools {
		if !slices.Contains(policies, policy) {
			return fieldError("approve", "has %.80q for %.80q; choose %s, %s or %s", policy, tool, Ask, AskUser, Allow)
		}
	}
	return nil
}

func fieldError(field, format string, args ...any) error {
	return &provider.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

func (c Config) policy(tool string) string { return cmp.Or(c.ApproveTools[tool], c.Approve, Ask) }

func (c Config) target() link.Target {
	return link.Target{Command: c.Command, Dir: c.Dir, Env: c.Env, WriteTimeout: c.Timeout, URL: c.URL, Headers: c.Headers}
}

// secrets lists what may be a key: any value of a header or variable, and the URL
// with each value of its query.
func (c Config) secrets() secret.Set {
	values := slices.AppendSeq(slices.Collect(maps.Values(c.Env)), maps.Values(c.Headers))
	if u, err := url.Parse(c.URL); err == nil {
		values = append(values, u.RequestURI())
		for _, query := range u.Query() {
			values = append(values, query...)
		}
	}
	return secret.NewSet(values...)
}
