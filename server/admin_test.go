package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADownloadThatFailsIsBrokenOff(t *testing.T) {
	eachProtocol(t, setup{}, func(t *testing.T, f *fixture) {
		handle(f.api, route{pattern: "GET /failing", id: "failing", status: http.StatusOK}, func(c *call, _ *none) (*none, error) {
			return nil, c.download(zipType, "half.zip", func(_ context.Context, w io.Writer) error {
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
