package webhook

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/registry"
)

func hookAt(url string) registry.Webhook {
	return registry.Webhook{URL: url, Secret: "whsec_YSBzZWNyZXQgZm9yIHRlc3Rz"}
}

func TestOnlySomeStatusesSayThatAReceiverIsUnavailable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(status)
	}))
	defer server.Close()
	transport := newTransport()
	for status, want := range map[string]bool{"301": false, "400": false, "410": false, "413": false, "500": false, "429": true, "502": true, "503": true, "504": true} {
		failed := send(t.Context(), transport, hookAt(server.URL+"/"+status), message{})
		require.Equal(t, want, failed.unavailable, status)
		require.Equal(t, want, failed.retryAfter == 7*time.Second, status)
	}
	server.Close()
	require.True(t, send(t.Context(), transport, hookAt(server.URL), message{}).unavailable)
}

// stalling answers 200, with a body that never comes.
type stalling struct{}

func (stalling) RoundTrip(request *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	context.AfterFunc(request.Context(), func() { w.CloseWithError(request.Context().Err()) })
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestAnAnswerWhoseBodyStallsIsTakenAtItsStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		require.Nil(t, send(t.Context(), stalling{}, hookAt("http://127.0.0.1"), message{}))
		require.Equal(t, answerPatience, time.Since(began))
	})
}

func TestAConnectionWhoseHandshakeStallsIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		transport := newTransport()
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return ours, nil }
		go send(t.Context(), transport, hookAt("https://127.0.0.1"), message{})
		require.NoError(t, theirs.SetDeadline(time.Now().Add(time.Hour)))
		_, err := io.Copy(io.Discard, theirs)
		require.NoError(t, err)
	})
}
