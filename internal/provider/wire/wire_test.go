package wire

import (
	"bytes"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/messages"
)

// imagesOnly sends its images as an array, and takes any event as a whole reply.
type imagesOnly [][]byte

func (imagesOnly) Endpoint() (string, http.Header) { return "call", Bearer("sk-secret-key") }
func (imagesOnly) Event(_, _ []byte) error         { return io.EOF }
func (imagesOnly) Finish()                         {}

func (imagesOnly) NewDecoder(reply *Reply) Decoder {
	reply.Done()
	return imagesOnly{}
}

func (images imagesOnly) Encode(body *Body, _ *messages.ModelRequest) {
	body.Raw("[")
	for _, image := range images {
		body.Item(`"`).Base64(image).Raw(`"`)
	}
	body.Raw("]")
}

func TestAnUploadIsTheSameHoweverItIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		images := rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 0, 300)).Draw(t, "images")
		texts := []string{}
		for _, image := range images {
			texts = append(texts, base64.StdEncoding.EncodeToString(image))
		}
		upload := NewUpload(imagesOnly(images), new(messages.ModelRequest))
		var got bytes.Buffer
		_, err := io.CopyBuffer(struct{ io.Writer }{&got}, upload, make([]byte, rapid.IntRange(1, 200).Draw(t, "buffer")))
		require.NoError(t, err)
		require.Equal(t, string(Marshal(texts)), got.String())
		require.EqualValues(t, got.Len(), upload.size)

		require.NoError(t, upload.Close())
		_, err = iotest.OneByteReader(upload).Read([]byte{0})
		require.ErrorIs(t, err, http.ErrBodyReadAfterClose)
	})
}

func clientOf(t *testing.T, server *httptest.Server) func() error {
	t.Cleanup(server.Close)
	base, err := url.Parse(server.URL + "/v1/?api-version=1")
	require.NoError(t, err)
	client := NewClient(imagesOnly{}, Options{BaseURL: base})
	return func() error {
		_, err := client.Stream(t.Context(), &messages.ModelRequest{}, nil)
		return err
	}
}

func TestConnectionsAreKeptForAllStreams(t *testing.T) {
	const streams = 150
	var (
		dialled atomic.Int32
		arrived sync.WaitGroup
	)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/v1/call?api-version=1", r.RequestURI)
		arrived.Done()
		arrived.Wait()
		_, _ = io.WriteString(w, "data: end\n\n")
		w.(http.Flusher).Flush()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			dialled.Add(1)
		}
	}
	server.Start()
	call := clientOf(t, server)
	for range 4 {
		arrived.Add(streams)
		var calls sync.WaitGroup
		for range streams {
			calls.Go(func() { assert.NoError(t, call()) })
		}
		calls.Wait()
	}
	assert.Less(t, dialled.Load(), int32(2*streams))
}

func TestAWholeReplyDoesNotWaitForTheServerToHangUp(t *testing.T) {
	call := clientOf(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "data: end\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})))
	require.NoError(t, call())
}

func TestAKeptConnectionThatWasClosedCostsNoCall(t *testing.T) {
	var seen sync.Map
	call := clientOf(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := seen.LoadOrStore(r.RemoteAddr, true); again {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, "data: end\n\n")
	})))
	for range 3 {
		require.NoError(t, call())
	}
	require.Error(t, clientOf(t, httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })))())
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the key went elsewhere") }))
	defer elsewhere.Close()
	call := clientOf(t, httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect)))
	require.ErrorContains(t, call(), "set base_url to the final address")
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for value, want := range map[string]time.Duration{
			"": 0, "soon": 0, "-3": 0, "1.5": 1500 * time.Millisecond, "999999999": maxRetryAfter,
			time.Now().Add(time.Minute).UTC().Format(http.TimeFormat): time.Minute,
		} {
			assert.Equal(t, want, retryAfter(http.Header{"Retry-After": {value}}), value)
		}
		assert.Equal(t, 20*time.Millisecond, retryAfter(http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"20"}}))
	})
}

func TestAnAddressSelectsItsProfile(t *testing.T) {
	for address, want := range map[string]string{
		"https://ai-gateway.vercel.sh/v1": "vercel", "https://api.moonshot.ai/v1": "kimi",
		"https://api.mistral.ai/v1": "mistral", "http://127.0.0.1:11434/v1": "ollama", "https://api.openai.com.example/v1": "generic", "http://127.0.0.1/v1": "generic",
	} {
		base, err := url.Parse(address)
		require.NoError(t, err)
		assert.Equal(t, want, ProfileAt(base).Name)
	}
}

func FuzzQuote(f *testing.F) {
	f.Add("é世界🙂 \xff\xc3 \xed\xa0\x80\u2028\\\\\"\"")
	for c := range 256 {
		f.Add("0123456789"[:c%11] + string([]byte{byte(c)}) + " !#[]\xc2\xa2\xdc\x9c and the rest")
	}
	f.Fuzz(func(t *testing.T, text string) {
		require.Equal(t, string(Marshal(text)), string(new(Body).Quote(text).text))
	})
}
