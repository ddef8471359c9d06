package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"troupe/internal/config"
	"troupe/server"
)

const (
	// shutdownGrace is how long requests have to finish once the host has closed.
	shutdownGrace = 2 * time.Second
	maxScrapers   = 64
)

// listeners are a host's sockets, and the servers on them.
type listeners struct {
	// metrics is nil unless the config asks for it.
	api, metrics net.Listener
	secure       bool
	// public says that other machines may be able to connect.
	public bool
	// url is how a client on this machine reaches the API, and name is its host.
	url, name string

	servers []*http.Server
	failed  chan error
}

func listen(address string, settings *config.Config) (*listeners, error) {
	api, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another HOST:PORT with --listen", err)
	}
	l := &listeners{api: api, secure: settings.Certificate != nil, failed: make(chan error, 2)}
	if settings.MetricsListen != "" {
		if l.metrics, err = net.Listen("tcp", settings.MetricsListen); err != nil {
			l.close()
			return nil, fmt.Errorf("%w; choose another metrics_listen", err)
		}
	}
	bound := api.Addr().(*net.TCPAddr)
	l.public = !bound.IP.IsLoopback()
	if l.name, _, _ = net.SplitHostPort(address); bound.IP.IsUnspecified() {
		l.name = "127.0.0.1"
	}
	scheme := "http://"
	if l.secure {
		scheme = "https://"
	}
	l.url = scheme + net.JoinHostPort(l.name, strconv.Itoa(bound.Port))
	return l, nil
}

func (l *listeners) serve(api *server.Server, certificate func() *tls.Certificate) {
	if l.secure {
		l.run(api.HTTPServer(certificate), func(server *http.Server) error { return server.ServeTLS(api.Limit(l.api), "", "") })
	} else {
		l.run(api.HTTPServer(nil), func(server *http.Server) error { return server.Serve(api.Limit(l.api)) })
	}
	if l.metrics != nil {
		l.run(api.MetricsServer(), func(server *http.Server) error { return server.Serve(netutil.LimitListener(l.metrics, maxScrapers)) })
	}
}

func (l *listeners) run(server *http.Server, serve func(*http.Server) error) {
	l.servers = append(l.servers, server)
	go func() { l.failed <- serve(server) }()
}

func (l *listeners) shutDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	for _, server := range l.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
}

func (l *listeners) close() {
	_ = l.api.Close()
	if l.metrics != nil {
		_ = l.metrics.Close()
	}
}
