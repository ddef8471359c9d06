package cluster

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

// handshake returns the server's verdict on a client that takes any server.
func handshake(t *testing.T, server, client *tls.Config) error {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	require.NoError(t, err)
	defer listener.Close()
	client = client.Clone()
	client.InsecureSkipVerify = true
	go func() {
		if conn, err := tls.Dial("tcp", listener.Addr().String(), client); err == nil {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
	}()
	conn, err := listener.Accept()
	require.NoError(t, err)
	return errors.Join(conn.(*tls.Conn).Handshake(), conn.Close())
}

func trustOf(t *testing.T, config Config) *tls.Config {
	trust, err := config.trust()
	require.NoError(t, err)
	return trust
}

func TestOnlyAPeerWithTheSameKeyOrAuthorityIsLetIn(t *testing.T) {
	ours, theirs := trustOf(t, Config{Secret: "our sixteen-letter secret"}), trustOf(t, Config{Secret: "their sixteen-letter secret"})
	for name, server := range map[string]*tls.Config{
		"by secret":       trustOf(t, Config{Secret: "our sixteen-letter secret"}),
		"by certificates": trustOf(t, Config{TLS: &tls.Config{Certificates: ours.Certificates, RootCAs: ours.RootCAs}}),
	} {
		require.NoError(t, handshake(t, server, ours), name)
		require.Error(t, handshake(t, server, theirs), name)
		require.Error(t, handshake(t, server, &tls.Config{}), name)
		// The certificate is no secret: any client is shown it.
		copied := tls.Certificate{Certificate: ours.Certificates[0].Certificate, PrivateKey: theirs.Certificates[0].PrivateKey}
		require.Error(t, handshake(t, server, &tls.Config{Certificates: []tls.Certificate{copied}}), name)
	}
}

func TestANodeThatCouldNotAuthenticateOrBeReachedRefusesToStart(t *testing.T) {
	const secret = "our sixteen-letter secret"
	etcd, listen := []string{"127.0.0.1:2379"}, net.JoinHostPort("127.0.0.1", "0")
	for refusal, config := range map[string]Config{
		"must authenticate": {Etcd: etcd, Listen: listen},
		"not both":          {Etcd: etcd, Listen: listen, Secret: secret, TLS: &tls.Config{}},
		"the authority":     {Etcd: etcd, Listen: listen, TLS: &tls.Config{}},
		"can't dial":        {Etcd: etcd, Listen: "0.0.0.0:7412", Secret: secret},
		"not HOST:PORT":     {Etcd: etcd, Listen: "7412", Secret: secret},
		"endpoints of etcd": {Listen: listen, Secret: secret},
	} {
		_, err := New(config, zerolog.Nop())
		require.ErrorContains(t, err, refusal)
	}
}
