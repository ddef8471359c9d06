package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/server/internal/gate"
)

// dial sends a request's head as the operator, and leaves the rest to the test.
func (f *fixture) dial(line string, headers ...string) net.Conn {
	f.t.Helper()
	connection, err := net.Dial("tcp", f.server.Listener.Addr().String())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = connection.Close() })
	require.NoError(f.t, connection.SetDeadline(time.Now().Add(patience)))
	headers = append(headers, "Host: localhost", "Authorization: Bearer operator-token")
	_, err = fmt.Fprintf(connection, "%s HTTP/1.1\r\n%s\r\n\r\n", line, strings.Join(headers, "\r\n"))
	require.NoError(f.t, err)
	return connection
}

func (f *fixture) answerOn(connection net.Conn) result {
	f.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	require.NoError(f.t, err)
	defer response.Body.Close()
	return readResult(f.t, response)
}

func length(n int) string { return fmt.Sprint("Content-Length: ", n) }

// oversized is 300 MiB of base64.
func oversized() io.Reader {
	mebibyte, readers := strings.Repeat("A", 1<<20), make([]io.Reader, 300)
	for i := range readers {
		readers[i] = strings.NewReader(mebibyte)
	}
	return io.MultiReader(readers...)
}

// chunked hides a body's length.
func chunked(text string, rest ...io.Reader) io.Reader {
	return io.MultiReader(append([]io.Reader{strings.NewReader(text)}, rest...)...)
}

func (f *fixture) budgetIsFree() bool {
	for _, class := range f.api.gate.Budget {
		if !class.Room.TryAcquire(class.UpTo) {
			return false
		}
		class.Room.Release(class.UpTo)
	}
	return true
}

func TestOversizedBodyIsRefusedUnread(t *testing.T) {
	f := start(t, setup{})
	path := f.session("echo")
	f.answerOn(f.dial("POST "+path+"/prompt", length(300<<20))).refused(413, messages.RequestTooLarge)
	f.answerOn(f.dial("POST "+path+"/prompt", length(300<<20), "Expect: 100-continue")).refused(413, messages.RequestTooLarge)
	f.answerOn(f.dial("POST /v1/sessions", length(5<<20))).refused(413, messages.RequestTooLarge)
	f.answerOn(f.dial("POST "+path+"/cancel", length(1<<20))).refused(413, messages.RequestTooLarge)
}

func TestClientThatSendsAllFirstSeesTheRefusal(t *testing.T) {
	f := start(t, setup{})
	connection := f.dial("POST "+f.session("echo")+"/prompt", length(300<<20))
	_, err := io.Copy(connection, oversized())
	require.NoError(t, err)
	f.answerOn(connection).refused(413, messages.RequestTooLarge)
}

func TestChunkedBodies(t *testing.T) {
	eachProtocol(t, setup{}, func(t *testing.T, f *fixture) {
		path := f.session("held")
		prompt := "POST " + path + "/prompt"
		f.send(prompt, chunked(textBody("small"))).is(202)
		long := strings.Repeat("x", gate.DocumentBytes+1)
		f.send(prompt, chunked(textBody(long))).is(202)
		assert.True(t, long == messages.TextOf(as[messages.Session](f.do("GET "+path, "")).Inbox[0].Content))

		f.send("POST /v1/sessions", chunked(`{"title":"`, oversized())).refused(413, messages.RequestTooLarge)
		f.anonymous().send("POST /v1/login", chunked(`{"token":"`, oversized())).refused(413, messages.RequestTooLarge)
		if !testenv.Race {
			p := f.send(prompt, chunked(`{"content":[{"type":"image","data":"`, oversized())).refused(413, messages.RequestTooLarge)
			assert.Equal(t, messages.ImageTooLarge, p.Reason)
		}
		eventually(t, f.budgetIsFree)
	})
}

func TestLimitsLetThroughWhatTheHostTakes(t *testing.T) {
	f := start(t, setup{})
	limits := as[messages.Limits](f.do("GET /v1/limits", "").is(200))
	assert.Greater(t, f.api.gate.Bodies.Images, int64(limits.Images.MaxMessageBytes/3*4+6*limits.MaxTextBytes))
	assert.Less(t, f.api.gate.Bodies.Images, int64(300<<20))
	assert.Greater(t, f.api.gate.Bodies.Value, int64(limits.Images.MaxImageBytes/3*4))

	f = start(t, setup{options: troupe.Options{NoAttachments: true}})
	p := f.do("POST "+f.session("echo")+"/prompt", imageBody(pictureData)).refused(422, messages.SessionAttachmentInvalid)
	assert.Equal(t, messages.AttachmentsDisabled, p.Reason)
}

func TestBodiesWaitOnlyForTheirLike(t *testing.T) {
	f := start(t, setup{config: Config{MaxUploadBytes: gate.PhotoBytes, ReadTimeout: patience}})
	prompt := "POST " + f.session("held") + "/prompt"
	stalled := f.dial(prompt, length(gate.PhotoBytes))
	eventually(t, func() bool { return !f.budgetIsFree() })

	behind := make(chan result)
	go func() { behind <- f.do(prompt, textBody(strings.Repeat("x", gate.DocumentBytes))) }()
	f.do(prompt, textBody("small")).is(202)
	f.do(prompt, textBody(strings.Repeat("x", 2*gate.FreeBytes))).is(202)
	select {
	case <-behind:
		require.Fail(t, "a body was read that had no room")
	default:
	}
	require.NoError(t, stalled.Close())
	(<-behind).is(202)
}

func TestWaitingForTheAnswerHoldsNoRoom(t *testing.T) {
	f := start(t, setup{config: Config{MaxUploadBytes: gate.PhotoBytes}})
	path, answered := f.session("held"), make(chan result)
	go func() {
		answered <- f.do("POST "+path+"/prompt?wait=true", textBody("x")+strings.Repeat(" ", gate.DocumentBytes))
	}()
	call := f.model.Next()
	eventually(t, f.budgetIsFree)
	call.Reply("done")
	(<-answered).is(200)
}

func TestSlowClientsAreDropped(t *testing.T) {
	f := start(t, setup{config: Config{ReadTimeout: 300 * time.Millisecond, MaxUploadBytes: gate.PhotoBytes}})
	path := f.session("held")
	answered := make(chan result)
	go func() { answered <- f.do("POST "+path+"/prompt?wait=true", textBody("outlasts the time-out")) }()
	call := f.model.Next()

	stalled, trickling := f.dial("POST "+path+"/prompt", length(1000)), f.dial("POST "+path+"/prompt", length(gate.PhotoBytes))
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			if _, err := trickling.Write([]byte(" ")); err != nil {
				return
			}
		}
	}()
	f.answerOn(stalled).refused(408, messages.RequestInvalid)
	f.answerOn(trickling).refused(408, messages.RequestInvalid)
	eventually(t, f.budgetIsFree)

	silent, err := net.Dial("tcp", f.server.Listener.Addr().String())
	require.NoError(t, err)
	defer silent.Close()
	require.NoError(t, silent.SetDeadline(time.Now().Add(patience)))
	_, err = silent.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)

	call.Reply("done")
	(<-answered).is(200)
}

func TestCutBodyLeavesNothing(t *testing.T) {
	f := start(t, setup{})
	path, body := f.session("echo"), textBody("whole as JSON, but short of its length")
	connection := f.dial("POST "+path+"/prompt", length(len(body)+1))
	_, err := io.WriteString(connection, body)
	require.NoError(t, err)
	require.NoError(t, connection.(*net.TCPConn).CloseWrite())
	f.answerOn(connection).refused(400, messages.RequestInvalid)
	assert.Len(t, as[eventPage](f.do("GET "+path+"/events", "")).Events, 1)
}
