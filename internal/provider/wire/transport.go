package wire

import (
	"context"
	"io"
	"net"
	"net/http"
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
