// Package troupetest helps to test programs that use Troupe, with no model service:
// a [Script] stands in for the model, [Open] gives a real host on a temporary
// folder, and [Serve] puts that host behind the HTTP API.
package troupetest

import (
	"context"
	"crypto/rand"
	"net/http/httptest"
	"testing"

	"troupe"
	"troupe/client"
	"troupe/provider"
	"troupe/registry"
	"troupe/server"
)

// Open returns a host that closes when the test ends, cancelling any work under way.
// Unless the options say otherwise, it has a temporary folder and the echo model.
func Open(t testing.TB, options troupe.Options) *troupe.Host {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	if len(options.Models) == 0 {
		options.Models = []registry.Model{provider.Echo()}
	}
	host, err := troupe.Open(options)
	if err != nil {
		t.Fatalf("opening the host: %v", err)
	}
	t.Cleanup(func() {
		expired, cancel := context.WithCancel(context.Background())
		cancel()
		if err := host.Close(expired); err != nil {
			t.Errorf("closing the host: %v", err)
		}
	})
	return host
}

// Serve serves a host on a loopback port until the test ends, and returns the
// operator's client. That client's URL and Token are for code that makes its own.
func Serve(t testing.TB, host *troupe.Host) *client.Client {
	t.Helper()
	token := rand.Text()
	api, err := server.New(host, server.Config{Token: token})
	if err != nil {
		t.Fatalf("serving the host: %v", err)
	}
	listening := httptest.NewServer(api)
	t.Cleanup(func() {
		// Close alone would wait for the streams that the test left open.
		listening.CloseClientConnections()
		listening.Close()
	})
	return client.New(listening.URL, token)
}
