package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// transport is used without an http.Client, so that no redirect can carry a key
// elsewhere. It keeps a connection for every stream that a busy host has open.
var transport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         dial,
	ForceAttemptHTTP2:   true,
	HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	TLSHandshakeTimeout: 30 * time.Second,
	MaxIdleConnsPerHost: 16384,
	IdleConnTimeout:     90 * time.Second,
	// Compression would hold chunks back, and take a window's memory for each stream.
	DisableCompression:     true,
	WriteBufferSize:        1024,
	MaxResponseHeaderBytes: 1 << 20,
}

// senderFor sends through a caller's client, or with nil through the shared transport.
// Neither follows a redirect.
func senderFor(own *http.Client) func(*http.Request) (*http.Response, error) {
	if own == nil {
		return transport.RoundTrip
	}
	client := *own
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return func(request *http.Request) (*http.Response, error) {
		// All of a model's requests share their headers, which a cookie jar would change.
		response, err := client.Do(request.Clone(request.Context()))
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			// The URL may hold a key.
			return nil, withURL.Err
		}
		return response, err
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return pooledConn{conn}, nil
}

const copyBytes = 128 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBytes]byte) }}

// pooledConn copies request bodies through a shared buffer, where a plain
// connection would allocate one for each.
type pooledConn struct{ net.Conn }

func (c pooledConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*[copyBytes]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
