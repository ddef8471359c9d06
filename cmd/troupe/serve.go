package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	_ "net/http/pprof" // It adds its routes to http.DefaultServeMux, which only the operator reaches.
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/rs/zerolog"

	"troupe"
	"troupe/internal/config"
	"troupe/mcp"
	"troupe/registry"
	"troupe/server"
	"troupe/tracing"
)

type configFlags struct {
	Config string `help:"A TOML file of settings." type:"path" env:"TROUPE_CONFIG" placeholder:"FILE"`
	Model  string `help:"The default model: one of the config's, or one of the catalogue's, with its key in the provider's usual variable." placeholder:"PROVIDER/NAME"`
}

func (f configFlags) load() (*config.Config, error) {
	return config.Source{Path: f.Config, Model: f.Model, Getenv: os.Getenv}.Load()
}

type serveCommand struct {
	Data   string `help:"The data folder (default: ${default})." type:"path" default:"${data}" env:"TROUPE_DATA" placeholder:"DIR"`
	Listen string `help:"The address to listen on; port 0 picks a free one (default: ${listen})." placeholder:"HOST:PORT"`
	configFlags
}

// service is a running host with its listeners, MCP servers and HTTP server.
type service struct {
	*serveCommand
	stdout, stderr io.Writer
	// settings are as they were at the start.
	settings    *config.Config
	log         zerolog.Logger
	listeners   *listeners
	tools       *mcp.Servers
	host        *troupe.Host
	api         *server.Server
	certificate atomic.Pointer[tls.Certificate]
}

func (c *serveCommand) Run(ctx context.Context) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	return (&service{serveCommand: c, stdout: os.Stdout, stderr: os.Stderr}).run(ctx, signals)
}

func (s *service) run(ctx context.Context, signals <-chan os.Signal) (err error) {
	if s.settings, err = s.load(); err != nil {
		return err
	}
	s.log = newLog(s.stderr, s.settings)
	if _, err := memlimit.Set(memlimit.WithProvider(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem))); err != nil {
		s.log.Debug().Err(err).Msg("found no memory limit")
	}
	paceCollector()
	// Listening comes first, so that a port that is taken starts no model call.
	if s.listeners, err = listen(cmp.Or(s.Listen, s.settings.Listen), s.settings); err != nil {
		return err
	}
	defer s.listeners.close()
	s.tools = &mcp.Servers{Configs: s.settings.MCP, Log: s.log}
	defer s.tools.Close()
	stopTracing, err := tracing.Start(ctx, &s.settings.Host, tracing.Config{Dir: filepath.Join(s.Data, "traces"), Version: version(), Log: s.log})
	if err != nil {
		return err
	}
	defer stopTracing()
	if err := s.open(); err != nil {
		return err
	}
	return s.serve(ctx, signals)
}

func (s *service) open() (err error) {
	options := s.settings.Host
	options.Dir, options.Log, options.SpareThreads = s.Data, s.log, true
	options.Setup = func(offered *registry.Registry) error {
		offered.SetGrants(s.settings.Grants)
		offered.RequireGrants()
		return s.tools.Connect(offered)
	}
	// With PostgreSQL the folder still holds the token and the address.
	if err := os.MkdirAll(s.Data, 0o700); err != nil {
		return err
	}
	s.host, err = troupe.Open(options)
	return err
}

// serve returns once the host is closed.
func (s *service) serve(ctx context.Context, signals <-chan os.Signal) error {
	removeAddress, err := s.start()
	if err != nil {
		return errors.Join(err, s.host.Close(ctx))
	}
	defer s.listeners.shutDown(ctx)
	err = s.wait(ctx, signals)
	// The address is removed before the folder is released, or it might be the next host's.
	removeAddress()
	return errors.Join(err, s.drain(ctx, signals))
}

// newServer needs the host open, so that no other host is making a token in the same folder.
func (s *service) newServer() (*server.Server, error) {
	token, err := config.OperatorToken(s.Data, os.Getenv)
	if err != nil {
		return nil, err
	}
	api := s.settings.HTTP
	api.Token, api.Accounts, api.AllowShortTokens = token, s.settings.Accounts, !s.listeners.public
	api.Log, api.Instance, api.Version = s.log, s.Data, version()
	if s.settings.Cluster != nil {
		// A browser that one node signs in is signed in on all.
		api.Instance = "cluster " + s.settings.Cluster.Name
	}
	api.Profiles = http.DefaultServeMux
	api.AllowedHosts = append(api.AllowedHosts, s.listeners.name)
	return server.New(s.host, api)
}

func (s *service) start() (removeAddress func(), err error) {
	if s.api, err = s.newServer(); err != nil {
		return nil, err
	}
	s.certificate.Store(s.settings.Certificate)
	if removeAddress, err = config.WriteAddress(s.Data, s.listeners.url); err != nil {
		return nil, err
	}
	s.listeners.serve(s.api, s.certificate.Load)
	event := s.log.Info().Str("url", s.listeners.url).Str("data", s.Data).Str("model", s.settings.Host.DefaultModel).Str("version", version())
	if s.listeners.metrics != nil {
		event.Stringer("metrics", s.listeners.metrics.Addr())
	}
	event.Msg("listening")
	if s.listeners.public && s.settings.Certificate == nil {
		s.log.Warn().Msg("other machines can connect without TLS; set tls_cert and tls_key, or put a proxy with TLS in front")
	}
	if isTerminal(s.stdout) {
		fmt.Fprintf(s.stdout, "\nOpen %s/#code=%s\nThe link signs one browser in, within an hour.\n\n", s.listeners.url, s.api.NewCode())
	}
	return removeAddress, nil
}

// wait reloads at each SIGHUP, and returns when it is time to stop.
func (s *service) wait(ctx context.Context, signals <-chan os.Signal) error {
	hadTerminal := isTerminal(s.stderr)
	for {
		select {
		case err := <-s.listeners.failed:
			return err
		case err := <-s.host.Evicted():
			// Other nodes have its sessions, so there is nothing to finish.
			s.settings.Drain = 0
			s.log.Error().Err(err).Msg("leaving")
			return err
		case received := <-signals:
			// A SIGHUP also comes when the terminal is closed.
			if received != syscall.SIGHUP || hadTerminal && !isTerminal(s.stderr) {
				return nil
			}
			s.reload(ctx)
		}
	}
}

func (s *service) reload(ctx context.Context) {
	settings, err := s.load()
	if err == nil {
		err = s.apply(ctx, settings)
	}
	if err != nil {
		s.log.Error().Err(err).Msg("reloading failed; nothing has changed")
		return
	}
	s.log.Info().Int("tenants", len(settings.Accounts)).Msg("reloaded tokens, tenants, agents, webhooks and certificate")
}

// apply puts into effect the settings that can change while the host runs: all of them, or none.
func (s *service) apply(ctx context.Context, settings *config.Config) error {
	if (settings.Certificate == nil) != (s.settings.Certificate == nil) {
		return errors.New("turning TLS on or off needs a restart")
	}
	token, err := config.OperatorToken(s.Data, os.Getenv)
	if err != nil {
		return err
	}
	if err := s.host.Registry().CheckGrants(settings.Grants); err != nil {
		return fmt.Errorf("%w; a new price needs a restart", err)
	}
	// A stored version can't be taken back, so the agents are checked first and stored last.
	if err := s.host.CheckAgents(ctx, settings.Host.Agents); err != nil {
		return err
	}
	if err := s.api.SetTokens(token, settings.Accounts); err != nil {
		return err
	}
	s.host.Registry().SetGrants(settings.Grants)
	_ = s.host.Registry().SetWebhooks(settings.Host.Webhooks) // Loading has checked them.
	s.certificate.Store(settings.Certificate)
	if err := s.host.SetAgents(ctx, settings.Host.Agents); err != nil {
		s.log.Error().Err(err).Msg("the agents could not be stored; send SIGHUP again once the store takes writes")
	}
	return nil
}

// drain closes the host. Model calls and tools may finish until the time is up or another signal comes.
func (s *service) drain(ctx context.Context, signals <-chan os.Signal) error {
	s.log.Info().Stringer("drain", s.settings.Drain).Msg("stopping; another signal cuts the wait short")
	ctx, cancel := context.WithTimeout(ctx, s.settings.Drain)
	defer cancel()
	closed := make(chan error, 1)
	go func() { closed <- s.host.Close(ctx) }()
	for {
		select {
		case err := <-closed:
			s.log.Info().Msg("stopped")
			return err
		case received := <-signals:
			if received != syscall.SIGHUP {
				cancel()
			}
		}
	}
}
