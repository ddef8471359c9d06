package server

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"troupe/messages"
)

const (
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
	// spareConnections are accepted beyond the limit, only to be told so.
	spareConnections = 128
	// A body that waits for room keeps its HTTP/2 window full. The connection's
	// window holds all of them, so that the other streams go on.
	maxStreams   = 250
	streamWindow = 256 << 10
)

// overLimit marks the context of a connection that came when there were too many.
type overLimit struct{}

// HTTPServer returns a server for the API, with its time-outs and connection limit.
// Serve it on [Server.Limit]'s listener. With certificate nil it has no TLS.
func (s *Server) HTTPServer(certificate func() *tls.Certificate) *http.Server {
	server := s.httpServer(s)
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		if s.connections.Add(1) > int64(s.config.MaxConnections) {
			return context.WithValue(ctx, overLimit{}, true)
		}
		return ctx
	}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			s.connections.Add(-1)
		}
	}
	if certificate != nil {
		server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil }}
	}
	return server
}

// MetricsServer returns a server that gives /metrics and the probes to scrapers with no token.
func (s *Server) MetricsServer() *http.Server {
	mux, metrics := http.NewServeMux(), s.metricsHandler()
	mux.Handle("GET /healthz", s.mux)
	mux.Handle("GET /readyz", s.mux)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		callOf(r.Context()).operation = "metrics"
		metrics.ServeHTTP(w, r)
	})
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		callOf(r.Context()).refuse(newProblem(http.StatusNotFound, messages.RequestInvalid, "this address serves only /metrics, /healthz and /readyz"))
	})
	return s.httpServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(mux, w, r) }))
}

func (s *Server) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:     handler,
		ReadTimeout: s.config.ReadTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, WriteByteTimeout: s.config.WriteTimeout,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: maxStreams * streamWindow,
		},
		ErrorLog: log.New(serverLog{s.config.Log}, "", 0),
	}
}

// Limit keeps connections from taking the files that the store and the models need.
func (s *Server) Limit(listener net.Listener) net.Listener {
	return netutil.LimitListener(listener, s.config.MaxConnections+spareConnections)
}

func (s *Server) checkConnection(c *call) error {
	if c.request.Context().Value(overLimit{}) == nil {
		return nil
	}
	c.Header().Set("Connection", "close")
	return messages.Errorf(messages.HostUnavailable, "the host already has %d connections; try again shortly", s.config.MaxConnections)
}

// serverLog takes net/http's own messages.
type serverLog struct{ log zerolog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	message, level := strings.TrimSpace(string(line)), zerolog.WarnLevel
	if strings.Contains(message, "TLS handshake error") {
		// Any stranger can cause these, at any rate.
		level = zerolog.DebugLevel
	}
	l.log.WithLevel(level).Str("from", "net/http").Msg(message)
	return len(line), nil
}
