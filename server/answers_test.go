package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stalledReader is a client that takes nothing of an answer until resume is closed.
type stalledReader struct {
	*httptest.ResponseRecorder
	began  func()
	resume <-chan struct{}
}

func (r stalledReader) Write(data []byte) (int, error) {
	r.began()
	<-r.resume
	return r.ResponseRecorder.Write(data)
}

func TestUnreadAnswersHoldUpOnlyTheirTenantsLargeOnes(t *testing.T) {
	f := start(t, setup{config: Config{MaxAnswerBytes: 1 << 20}})
	text, sessions := strings.Repeat("x", 400_000), map[string]string{}
	for _, token := range []string{"acme-token", "other-token"} {
		c := f.as(token)
		sessions[token] = c.session("held")
		c.prompt(sessions[token], "runs")
		f.model.Next()
		c.prompt(sessions[token], text)
	}
	session := sessions["acme-token"]
	paths := []string{session, session + "/events", session + "/messages", session + "/export", "/v1/sessions"}
	began, resume := make(chan struct{}, 4*len(paths)), make(chan struct{})
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(resume)
	for i := range cap(began) {
		readers.Go(func() {
			request := httptest.NewRequest(http.MethodGet, "http://localhost"+paths[i%len(paths)], nil)
			request.Header.Set("Authorization", "Bearer acme-token")
			reader := stalledReader{httptest.NewRecorder(), sync.OnceFunc(func() { began <- struct{}{} }), resume}
			f.api.ServeHTTP(reader, request)
			assert.Equal(t, http.StatusOK, reader.Code)
		})
		if i == 0 {
			<-began
		}
	}
	f.as("acme-token").do("GET /v1/models", "").is(200)
	for range 10 {
		require.Contains(t, string(f.as("other-token").do("GET "+sessions["other-token"], "").is(200).body), text)
	}
	require.Empty(t, began, "no other answer is read while the first has the tenant's memory")
}
