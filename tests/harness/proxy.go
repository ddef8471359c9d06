package harness

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/stretchr/testify/require"
)

// Proxy passes requests on to the host, for a test that stands between it and a client.
//
// It reads each body first. A server closes a request's body when the answer begins, and a
// ReverseProxy that has yet to see the body's end then drops its connection in mid-answer.
func (h *Host) Proxy() http.Handler {
	target, err := url.Parse(h.URL)
	require.NoError(h.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = h.HTTP.Transport
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
