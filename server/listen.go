package server

import (
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"troupe/server/internal/native"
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

// HTTPServer returns a server for the API, with its time-outs and connection limit.
// Serve it on [Server.Limit]'s listener. With certificate nil it has no TLS.
func (s *Server) HTTPServer(certificate func() *tls.Certificate) *http.Server {
	server := s.httpServer(s)
	s.gate.LimitConnections(server)
	if certificate != nil {
		server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil }}
	}
	return server
}

// MetricsServer returns a server that gives /metrics and the probes to scrapers with no token.
func (s *Server) MetricsServer() *http.Server {
	return s.httpServer(s.gate.MetricsHandler(native.Metrics(s.gate.Host)))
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
