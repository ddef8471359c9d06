package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/server/internal/gate"
)

func TestADownloadThatFailsIsBrokenOff(t *testing.T) {
	eachProtocol(t, setup{}, func(t *testing.T, f *fixture) {
		gate.Handle(f.api.gate, gate.Route{Pattern: "GET /failing", ID: "failing", Status: http.StatusOK}, func(c *gate.Call, _ *gate.None) (*gate.None, error) {
			return nil, c.Download("application/zip", "half.zip", func(_ context.Context, w io.Writer) error {
				_, _ = w.Write(make([]byte, 10_000))
				return errors.New("the store failed")
			})
		})
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, f.server.URL+"/failing", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer acme-token")
		response, err := f.server.Client().Do(request)
		if err == nil {
			defer response.Body.Close()
			_, err = io.ReadAll(response.Body)
		}
		require.Error(t, err)
	})
}
