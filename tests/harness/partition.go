package harness

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// Link is a node's way to one server, which a test can cut.
type Link struct {
	up  atomic.Pointer[context.Context]
	cut context.CancelFunc
}

// LinkTo has a node that has not started reach an address of its config through a link.
func (n *Node) LinkTo(address string) *Link {
	t := n.host.t
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	config, err := os.ReadFile(n.ConfigFile)
	require.NoError(t, err)
	n.ConfigFile = n.dir + ".toml"
	require.NoError(t, os.WriteFile(n.ConfigFile, bytes.ReplaceAll(config, []byte(address), []byte(listener.Addr().String())), 0o600))

	l := &Link{}
	l.Mend()
	t.Cleanup(func() {
		l.Cut()
		_ = listener.Close()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go relay(*l.up.Load(), conn, address)
		}
	}()
	return l
}

func relay(up context.Context, from net.Conn, address string) {
	defer from.Close()
	to, err := new(net.Dialer).DialContext(up, "tcp", address)
	if err != nil {
		return
	}
	defer context.AfterFunc(up, func() { _ = to.Close() })()
	go func() {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}()
	_, _ = io.Copy(from, to)
}

// Cut breaks the link's connections, and any that are made until it is mended.
func (l *Link) Cut() { l.cut() }

// Mend lets connections through.
func (l *Link) Mend() {
	up, cut := context.WithCancel(context.Background())
	l.up.Store(&up)
	l.cut = cut
}
