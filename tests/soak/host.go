package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/rs/zerolog"

	"troupe"
	"troupe/actors/session"
	"troupe/client"
	"troupe/messages"
	"troupe/registry"
	"troupe/server"
)

const (
	token        = "the-operator-token-for-the-soak"
	writeTimeout = 2 * time.Second
	// socketBytes is small, so that one long reply is enough to stall a subscriber.
	socketBytes = 16 << 10
)

// host is a host with its faults planted, and a client of it.
type host struct {
	*client.Client
	inner   *troupe.Host
	books   *ledger
	server  *http.Server
	address string
	dir     string
}

func openHost(books *ledger) (_ *host, err error) {
	h := &host{books: books}
	if h.dir, err = os.MkdirTemp("", "troupe-soak"); err != nil {
		return nil, err
	}
	h.inner, err = troupe.Open(troupe.Options{
		Dir:          h.dir,
		Models:       []registry.Model{{ModelInfo: messages.ModelInfo{Name: "faulty"}, Provider: model{books}}},
		Tools:        []registry.Tool{faultyTool(books)},
		Limits:       session.Limits{RetryDelay: 50 * time.Millisecond},
		CollectAfter: time.Minute,
		Log:          zerolog.New(io.Discard).Hook(faultyHook{books}),
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(h.dir))
	}
	m := h.inner.Metrics()
	m.InboxMessages = faultyGauge{m.InboxMessages, books}

	api, err := server.New(h.inner, server.Config{Token: token, WriteTimeout: writeTimeout, AllowShortTokens: true})
	if err != nil {
		return nil, errors.Join(err, h.inner.Close(context.Background()), os.RemoveAll(h.dir))
	}
	h.server = api.HTTPServer(nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, h.close())
	}
	go func() { _ = h.server.Serve(api.Limit(narrow{listener})) }()
	h.address = listener.Addr().String()
	h.Client = client.New("http://"+h.address, token)
	// Otherwise the open files would follow the load's highest peak so far.
	h.HTTP.Transport.(*http.Transport).MaxIdleConnsPerHost = 16
	return h, nil
}

// narrow gives its connections small send buffers.
type narrow struct{ net.Listener }

func (n narrow) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	if err == nil {
		_ = conn.(*net.TCPConn).SetWriteBuffer(socketBytes)
	}
	return conn, err
}

// atRest checks that the gauges have found their way back to 0 through all the crashes.
func (h *host) atRest() error {
	m := h.inner.Metrics()
	for name, gauge := range map[string]prometheus.Gauge{
		"waiting messages": m.InboxMessages, "unsettled mail": m.OutboxMessages, "subscribers": m.Subscribers,
		"running sessions": m.Sessions.WithLabelValues(string(messages.Running)), "sessions set aside": m.SessionsAside,
	} {
		if value := testutil.ToFloat64(gauge); value != 0 {
			return fmt.Errorf("with the load over, the host counts %v %s", value, name)
		}
	}
	return nil
}

// countedPanics checks that each panic in an actor cost one restart, and that nothing else did.
func (h *host) countedPanics() error {
	restarts := h.inner.Metrics().Restarts
	planted := h.books.tally(panicsBeforeCommit) + h.books.tally(panicsAfterCommit)
	panics, failures := testutil.ToFloat64(restarts.WithLabelValues("panic")), testutil.ToFloat64(restarts.WithLabelValues("store"))
	if int(panics) != planted || failures > 0 {
		return fmt.Errorf("%d panics were planted in actors, but %v restarts were for a panic and %v for the store", planted, panics, failures)
	}
	return nil
}

func (h *host) verify(ctx context.Context) error {
	report, err := h.inner.Verify(ctx)
	if report.Damaged > 0 {
		return fmt.Errorf("verification has %d findings, such as %v", report.Damaged, report.Findings[0])
	}
	return err
}

func (h *host) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return errors.Join(h.inner.Close(ctx), h.server.Close(), os.RemoveAll(h.dir))
}
