// Package server serves a [troupe.Host] over HTTP: its API and its web page.
//
//	api, err := server.New(host, server.Config{Token: os.Getenv("TROUPE_TOKEN")})
//	mux.Handle("/", api)
//
// A [Server] also works under a path prefix, beside a program's own routes:
//
//	mux.Handle("/agents/", http.StripPrefix("/agents", api))
//
// Every API route but the health probes and the sign-in needs a token. A request for a host
// name that is not allowed is refused, and so is one from another origin unless it has an end user's token.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"troupe"
	"troupe/messages"
	"troupe/server/internal/gate"
	"troupe/server/internal/native"
	"troupe/server/internal/openai"
	"troupe/server/internal/page"
	"troupe/server/internal/usechat"
)

// Defaults for [Config].
const (
	DefaultReadTimeout    = 10 * time.Second
	DefaultWriteTimeout   = 30 * time.Second
	DefaultMaxConnections = 16384
	DefaultMaxUploadBytes = 128 << 20
	DefaultMaxAnswerBytes = 128 << 20

	DefaultUserRequestsPerSecond = 10
	DefaultUserMaxRequests       = 32
)

// minTokenLength keeps a token from being guessed, since wrong guesses are not throttled.
const minTokenLength = 16

// Config sets up a [Server]. It needs a Token or Accounts; elsewhere zero means the default.
type Config struct {
	// Token is the operator's. It reaches the sessions that the host's own methods
	// create, the metrics, and backups of every tenant.
	Token string
	// Accounts give other tenants their tokens.
	Accounts []Account
	// AllowShortTokens accepts tokens of under 16 characters. Set it only for a
	// server that no other machine can reach.
	AllowShortTokens bool
	// AllowedHosts are the names, besides localhost and any IP address, by which
	// clients may reach the server.
	AllowedHosts []string

	// ReadTimeout is how long a client may pause in a body or, on [Server.HTTPServer],
	// take over its headers. WriteTimeout is how long it may leave an answer unread.
	ReadTimeout, WriteTimeout time.Duration
	// MaxConnections applies to [Server.HTTPServer]. It is lowered to what the process's
	// limit on open files allows.
	MaxConnections int
	// MaxUploadBytes bounds the memory for request bodies of 2 to 48 MiB, such as photos.
	MaxUploadBytes int64
	// MaxAnswerBytes bounds the answers of over 64 KiB that are in memory at once.
	MaxAnswerBytes int64
	// UserRequestsPerSecond and UserMaxRequests are each end user's rate and open requests.
	// Neither is ever more than a quarter of the limit of the user's [Account].
	UserRequestsPerSecond, UserMaxRequests int

	// NoPage leaves out the web page.
	NoPage bool
	// Profiles, unless nil, answers the operator's requests under /debug/pprof/. This
	// package does not import net/http/pprof, which would open those paths to anyone
	// on [http.DefaultServeMux].
	Profiles http.Handler
	// Instance tells this server's cookie from that of another on the same machine,
	// since a browser keeps cookies by host name and not by port.
	Instance string
	// Version goes into the API's OpenAPI description.
	Version string
	// Log gets no content, token or query. The zero value logs nothing.
	Log zerolog.Logger
}

// Account gives a tenant its token and its limits. A limit of 0 means no limit.
type Account struct {
	Tenant, Token string
	// RequestsPerSecond is also the size of a burst.
	RequestsPerSecond int
	// MaxRequests bounds the requests under way, open streams included.
	MaxRequests int
}

// Server is the [http.Handler] of one host. It needs no closing: its streams end
// when the host closes.
type Server struct {
	config Config
	gate   *gate.Gate
}

// New returns the handler of a host.
func New(host *troupe.Host, config Config) (*Server, error) {
	if min(int64(config.ReadTimeout), int64(config.WriteTimeout), int64(config.MaxConnections), config.MaxUploadBytes, config.MaxAnswerBytes,
		int64(config.UserRequestsPerSecond), int64(config.UserMaxRequests)) < 0 {
		return nil, errors.New("server: Config's time-outs and limits must not be negative; 0 is the default")
	}
	if config.Token == "" && len(config.Accounts) == 0 {
		return nil, errors.New("server: Config.Token is empty; set it to a secret, such as the output of: openssl rand -hex 16")
	}
	config.ReadTimeout = cmp.Or(config.ReadTimeout, DefaultReadTimeout)
	config.WriteTimeout = cmp.Or(config.WriteTimeout, DefaultWriteTimeout)
	config.MaxConnections = withinFileLimit(cmp.Or(config.MaxConnections, DefaultMaxConnections))
	s := &Server{config: config, gate: gate.New(host, gate.Config{
		AllowedHosts: slices.Clone(config.AllowedHosts), ReadTimeout: config.ReadTimeout, WriteTimeout: config.WriteTimeout,
		MaxConnections: config.MaxConnections, MaxUploadBytes: cmp.Or(config.MaxUploadBytes, DefaultMaxUploadBytes),
		MaxAnswerBytes:        cmp.Or(config.MaxAnswerBytes, DefaultMaxAnswerBytes),
		UserRequestsPerSecond: cmp.Or(config.UserRequestsPerSecond, DefaultUserRequestsPerSecond),
		UserMaxRequests:       cmp.Or(config.UserMaxRequests, DefaultUserMaxRequests),
		Instance:              config.Instance, Version: config.Version, Log: config.Log,
	})}
	if err := s.SetTokens(config.Token, config.Accounts); err != nil {
		return nil, err
	}

	// Each protocol is one folder under internal, and one line here.
	native.Register(s.gate, config.Profiles)
	openai.Register(s.gate)
	usechat.Register(s.gate)
	if !config.NoPage {
		page.Register(s.gate)
	}
	s.gate.FinishDescription()
	return s, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.gate.ServeHTTP(w, r) }

// SetTokens replaces the config's Token and Accounts, or on an error changes nothing.
// A token that was replaced or left out stops working at once, with its cookies and
// its open streams.
func (s *Server) SetTokens(operator string, accounts []Account) error {
	var all []gate.Account
	if operator != "" {
		all = append(all, gate.Account{Tenant: messages.Operator, Token: operator})
	}
	for _, account := range accounts {
		all = append(all, gate.Account(account))
	}
	for _, account := range all {
		switch {
		case strings.ContainsFunc(account.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
			return fmt.Errorf("the token of %s must be ASCII letters, digits and punctuation; trim any space or line break from it", account.Tenant)
		case min(account.RequestsPerSecond, account.MaxRequests) < 0:
			return fmt.Errorf("the account of %s has a negative limit; 0 means no limit", account.Tenant)
		case len(account.Token) < minTokenLength && !s.config.AllowShortTokens:
			return fmt.Errorf("the token of %s could be guessed; on an address that other machines can reach, a token needs %d characters",
				account.Tenant, minTokenLength)
		}
	}
	return s.gate.SetAccounts(all)
}

// NewUserToken makes a token for an end user of a tenant that has an [Account], or of
// [messages.Operator]. Its error is a *[messages.Error] or the context's own.
func (s *Server) NewUserToken(ctx context.Context, tenant string, request messages.TokenRequest) (messages.Token, error) {
	return s.gate.NewUserToken(ctx, tenant, request)
}

// NewCode returns a code that signs one browser in as the operator, within an hour,
// when it opens the page with "#code=CODE" appended. It replaces any earlier code.
func (s *Server) NewCode() string { return s.gate.NewCode() }
