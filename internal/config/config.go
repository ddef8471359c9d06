// Package config reads the settings of `troupe serve`: a TOML file, the environment
// variables and files that it names, and the operator's token.
//
// It is strict. A key that it does not know, a value that it would have to adjust
// and a name that is not defined are each an [Error] with its file, line and key.
// No error quotes a token or a key.
package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/text/unicode/norm"

	"troupe"
	"troupe/cluster"
	"troupe/mcp"
	"troupe/registry"
	"troupe/server"
)

// Defaults of the [server] table.
const (
	DefaultListen = "127.0.0.1:7411"
	DefaultDrain  = 10 * time.Second
)

// Config is a file that has been checked, with all that it names looked up.
type Config struct {
	// Host lacks its Dir, Log and Setup. It has the echo model if the file has none.
	Host troupe.Options
	// Cluster is what Host.Backend joins, or nil for a host that is alone.
	Cluster *cluster.Config
	MCP     map[string]mcp.Config
	// HTTP holds only what the config file sets: no tokens and no log.
	HTTP server.Config
	// Accounts and Grants are those of the tenants, without the operator.
	Accounts []server.Account
	Grants   map[string]registry.Grant

	Listen string
	// MetricsListen is empty for no such listener, and Certificate nil for no TLS.
	MetricsListen string
	Certificate   *tls.Certificate
	Drain         time.Duration

	LogLevel zerolog.Level
	// LogFormat is "json", "text" or "auto".
	LogFormat string
}

// Source says where a config comes from. Each field but Getenv may be empty.
type Source struct {
	Path string
	// Model is a model of the file or, as PROVIDER/NAME, of the catalogue. It becomes the default.
	Model  string
	Getenv func(string) string
}

// Load reads a config. For a faulty file, its error joins an [Error] for each fault.
func (s Source) Load() (*Config, error) {
	var text []byte
	if s.Path != "" {
		var err error
		if text, err = readText(s.Path); err != nil {
			return nil, fmt.Errorf("reading the config: %w", err)
		}
	}
	l := &loader{document: newDocument(s.Path, text), getenv: s.Getenv}
	if l.decode(&l.file); len(l.problems) > 0 {
		return nil, l.err()
	}
	if err := l.models(s.Model); err != nil {
		return nil, err
	}
	l.mcpServers()
	l.agents()
	l.sessions()
	l.attachments()
	l.limits()
	l.tenants()
	l.webhooks()
	l.server()
	l.cluster()
	l.log()
	if len(l.problems) > 0 {
		return nil, l.err()
	}
	return &l.config, nil
}

// loader turns a file into a config, table by table.
type loader struct {
	*document
	getenv func(string) string
	file   file
	config Config
}

// inOrder returns the names of a table's members as the file has them.
func inOrder[T any](d *document, table string, members map[string]T) []string {
	return slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(cmp.Compare(d.find(key{table, a}), d.find(key{table, b})), cmp.Compare(a, b))
	})
}

// secret returns the value of the environment variable that a key names, if it names one.
func (l *loader) secret(k key, variable string) string {
	if variable = strings.TrimSpace(variable); variable == "" {
		return ""
	}
	value := l.getenv(variable)
	switch {
	case strings.TrimSpace(value) != "":
	case strings.Trim(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" && strings.Contains(variable, "_"):
		l.fail(k, "names the environment variable %s, which is not set", variable)
	default:
		// It may be the secret itself, pasted in.
		l.fail(k, "names no environment variable that is set; give the variable's name, not its value")
	}
	return value
}

// resolve takes a relative path from the file's own folder.
func (l *loader) resolve(path string) string {
	if path = strings.TrimSpace(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(l.path), path)
}

// choose returns value, which must be one of choices, or else the first of them.
func (l *loader) choose(k key, value string, choices ...string) string {
	value = strings.TrimSpace(value)
	// An accent may be one code point or two, and look the same.
	switch i := slices.IndexFunc(choices, func(choice string) bool { return norm.NFC.String(choice) == norm.NFC.String(value) }); {
	case i >= 0:
		return choices[i]
	case len(choices) == 0:
		l.fail(k, "has %.80q, but the file sets up none", value)
		return ""
	case value != "":
		l.fail(k, "has %.80q; choose from: %s", value, strings.Join(choices, ", "))
	}
	return choices[0]
}

// chooseEach is choose for each of a list's values, none of which may be blank.
func (l *loader) chooseEach(k key, values, choices []string) []string {
	chosen := make([]string, len(values))
	for i, value := range values {
		if strings.TrimSpace(value) == "" {
			l.fail(k, "has an empty name")
			continue
		}
		chosen[i] = l.choose(k, value, choices...)
	}
	return chosen
}

func (l *loader) server() {
	table, k, c := l.file.Server, key{"server"}, &l.config
	c.Listen = cmp.Or(l.address(k.at("listen"), table.Listen), DefaultListen)
	c.MetricsListen = l.address(k.at("metrics_listen"), table.MetricsListen)
	c.Drain = cmp.Or(time.Duration(table.Drain), DefaultDrain)
	c.HTTP.ReadTimeout, c.HTTP.WriteTimeout = time.Duration(table.ReadTimeout), time.Duration(table.WriteTimeout)
	for _, host := range table.AllowedHosts {
		if host = strings.TrimSpace(host); !bareKey.MatchString(strings.ReplaceAll(host, ".", "")) {
			l.fail(k.at("allowed_hosts"), `has %.80q; write a name alone and in ASCII, such as "troupe.example.com"`, host)
		}
		c.HTTP.AllowedHosts = append(c.HTTP.AllowedHosts, host)
	}
	c.Certificate = l.keyPair(k, "tls_", table.TLSCert, table.TLSKey)
}

func (l *loader) address(k key, address string) string {
	address = strings.TrimSpace(address)
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if address != "" && err != nil {
		l.fail(k, "has %.80q; write HOST:PORT, such as %q", address, DefaultListen)
	}
	return address
}

func (l *loader) log() {
	level := l.choose(key{"log", "level"}, l.file.Log.Level, "info", "debug", "warn", "error")
	l.config.LogLevel, _ = zerolog.ParseLevel(level)
	l.config.LogFormat = l.choose(key{"log", "format"}, l.file.Log.Format, "auto", "json", "text")
}
