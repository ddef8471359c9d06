package server

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/server/internal/gate"
)

func eachProtocol(t *testing.T, s setup, test func(*testing.T, *fixture)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		s.http2 = http2
		t.Run(name, func(t *testing.T) { test(t, start(t, s)) })
	}
}

func TestStreamMatchesThePages(t *testing.T) {
	eachProtocol(t, setup{}, func(t *testing.T, f *fixture) {
		path := f.session("held")
		// With nothing to send, the stream opens all the same.
		stream := f.stream(path + "/events?after=1")
		f.prompt(path, `two\nlines`)
		call := f.model.Next()
		call.Text("so far")

		var stored []string
		for event := stream.next(); event.Type != "turn/end"; event = stream.next() {
			if event.Type == "assistant/delta" {
				assert.NotContains(t, event.Data, `"seq"`)
				assert.Contains(t, f.stream(path+"/events").until("assistant/delta").Data, "so far")
				call.Finish()
				continue
			}
			stored = append(stored, event.Data)
			assert.Equal(t, strconv.Itoa(len(stored)+1), event.LastEventID)
			assert.Contains(t, event.Data, `"type":"`+event.Type+`"`)
		}
		assert.Equal(t, `{"events":[`+strings.Join(stored, ",")+"],\"more\":true}\n",
			string(f.do(fmt.Sprintf("GET %s/events?after=1&limit=%d", path, len(stored)), "").is(200).body))
		assert.EqualValues(t, 3, as[eventPage](f.do("GET "+path+"/events?before=4&limit=1", "")).Events[0].Seq)
		assert.JSONEq(t, `{"events":[],"more":false}`, string(f.do("GET "+path+"/events?after=99", "").body))

		assert.Equal(t, "4", f.with("Last-Event-ID", "3").stream(path+"/events?after=1").next().LastEventID)
		f.do("DELETE "+path, "").is(204)
		stream.ends()
	})
}

func TestStreamRefusals(t *testing.T) {
	f := start(t, setup{options: troupe.Options{MaxSubscribers: 1}})
	events, subscriber := f.session("echo")+"/events", f.with("Accept", gate.StreamType)
	subscriber.do("GET /v1/sessions/nothing/events", "").refused(404, messages.SessionNotFound)
	subscriber.do("GET "+events+"?limit=1", "").refused(422, messages.RequestInvalid)
	subscriber.with("Last-Event-ID", "x").do("GET "+events, "").refused(422, messages.RequestInvalid)
	f.stream(events)
	subscriber.do("GET "+events, "").refused(429, messages.TenantLimit)
}

func TestFeedIsTheTenantsOwn(t *testing.T) {
	f := start(t, setup{})
	acme := f.as("acme-token")
	busy := acme.session("held")
	acme.prompt(busy, "work")
	f.model.Next()
	feed := acme.stream("/v1/events")
	assert.Contains(t, feed.until(messages.ChangeStatus).Data, `"status":"running"`)

	foreign := strings.TrimPrefix(f.as("other-token").session("echo"), "/v1/sessions/")
	acme.do("DELETE "+busy, "").is(204)
	for event := feed.next(); event.Type != messages.ChangeDeleted; event = feed.next() {
		assert.NotContains(t, event.Data, foreign)
	}
}

func TestHeartbeatsOutlastTheTimeouts(t *testing.T) {
	eachProtocol(t, setup{config: Config{ReadTimeout: 500 * time.Millisecond, WriteTimeout: 600 * time.Millisecond}}, func(t *testing.T, f *fixture) {
		t.Parallel()
		beats := make([]byte, 3*len(":\n\n"))
		_, err := io.ReadFull(f.stream("/v1/events").body, beats)
		require.NoError(t, err)
		assert.Equal(t, ":\n\n:\n\n:\n\n", string(beats))
	})
}

func TestStalledSubscriberIsDropped(t *testing.T) {
	f := start(t, setup{config: Config{WriteTimeout: 500 * time.Millisecond}})
	path := f.session("held")
	connection := f.dial("GET "+path+"/events", "Accept: "+gate.StreamType)
	_, err := bufio.NewReader(connection).ReadString('\n')
	require.NoError(t, err)

	// More than the sockets' buffers hold.
	var last messages.Accepted
	for range 8 {
		last = f.prompt(path, strings.Repeat("x", 1<<20))
	}
	eventually(t, func() bool { return testutil.ToFloat64(f.host.Metrics().Subscribers) == 0 })
	resumed := f.with("Last-Event-ID", fmt.Sprint(last.Seq-1)).stream(path + "/events")
	assert.Contains(t, resumed.next().Data[:200], last.MessageID)
}
