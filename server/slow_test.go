package server

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestASlowAnswerBeginsEarlyAndEndsWholeOrBroken(t *testing.T) {
	eachProtocol(t, setup{config: Config{WriteTimeout: 600 * time.Millisecond}}, func(t *testing.T, f *fixture) {
		path := f.session("held")
		// The headers come while the model is still held.
		wait := func(end func()) ([]byte, error) {
			response, err := f.open("POST "+path+"/prompt?wait=true", strings.NewReader(textBody("slow")))
			require.NoError(t, err)
			defer response.Body.Close()
			require.Equal(t, 200, response.StatusCode)
			end()
			return io.ReadAll(response.Body)
		}
		text, err := wait(func() { f.model.Next().Reply("done") })
		require.NoError(t, err)
		var answer messages.Answer
		require.NoError(t, messages.Unmarshal(text, &answer))
		require.Equal(t, "done", answer.Text)

		_, err = wait(func() { f.do("DELETE "+path, "").is(204) })
		require.Error(t, err)
	})
}
