package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"time"
)

const (
	minSecret = 16
	// Anyone who connects sees the public key, and could test guesses against it.
	secretRounds = 200_000
	secretName   = "node.troupe"
)

// trust returns the TLS config with which nodes prove themselves to each other,
// as client and as server.
func (c *Config) trust() (*tls.Config, error) {
	var (
		config = c.TLS.Clone()
		err    error
	)
	switch {
	case config != nil && c.Secret != "":
		err = errors.New("a cluster takes a secret or certificates, not both")
	case config != nil && (config.RootCAs == nil || len(config.Certificates) == 0):
		err = errors.New("mutual TLS between nodes needs a certificate, its key and the authority that signs the nodes' certificates")
	case config == nil:
		config, err = trustOfSecret(c.Secret)
	}
	if err != nil {
		return nil, err
	}
	config.MinVersion = tls.VersionTLS13
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	return config, nil
}

// trustOfSecret derives the same key and certificate on every node that has the
// secret, and trusts that one alone. The secret itself never crosses the network.
func trustOfSecret(secret string) (*tls.Config, error) {
	if len(secret) < minSecret {
		return nil, fmt.Errorf("nodes must authenticate each other: give them all one secret of at least %d characters, or certificates", minSecret)
	}
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("troupe cluster"), secretRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{secretName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:      roots,
		ServerName:   secretName,
	}, nil
}

// checkPeer fails only if the member answers and can't be trusted. A node with
// the wrong secret must not join: sessions would fall to it that nobody could reach.
func checkPeer(ctx context.Context, trust *tls.Config, address string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the member at %s does not have this node's secret, or a certificate that it trusts: %w", address, untrusted.Err)
	}
	return nil
}
