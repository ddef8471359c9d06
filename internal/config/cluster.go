package config

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"

	"troupe/cluster"
)

type clusterTable struct {
	PostgresURLEnv string   `toml:"postgres_url_env"`
	Name           string   `toml:"name"`
	Etcd           []string `toml:"etcd"`
	Listen         string   `toml:"listen"`
	Advertise      string   `toml:"advertise"`
	SecretEnv      string   `toml:"secret_env"`
	TLSCert        string   `toml:"tls_cert"`
	TLSKey         string   `toml:"tls_key"`
	TLSCA          string   `toml:"tls_ca"`
	EtcdTLSCert    string   `toml:"etcd_tls_cert"`
	EtcdTLSKey     string   `toml:"etcd_tls_key"`
	EtcdTLSCA      string   `toml:"etcd_tls_ca"`
}

// cluster reads a table that may name only a database, for one node without etcd.
func (l *loader) cluster() {
	table, k := l.file.Cluster, key{"cluster"}
	if table == nil {
		return
	}
	if strings.TrimSpace(table.PostgresURLEnv) == "" {
		l.fail(k, "needs postgres_url_env")
	}
	url := strings.TrimSpace(l.secret(k.at("postgres_url_env"), table.PostgresURLEnv))
	l.config.Host.Backend = cluster.Postgres(url)
	options := cluster.Config{
		Name:      strings.TrimSpace(table.Name),
		Listen:    l.address(k.at("listen"), table.Listen),
		Advertise: l.address(k.at("advertise"), table.Advertise),
		Secret:    strings.TrimSpace(l.secret(k.at("secret_env"), table.SecretEnv)),
		TLS:       l.mutualTLS(k, "tls_", table.TLSCert, table.TLSKey, table.TLSCA),
		EtcdTLS:   l.mutualTLS(k, "etcd_tls_", table.EtcdTLSCert, table.EtcdTLSKey, table.EtcdTLSCA),
	}
	for _, endpoint := range table.Etcd {
		options.Etcd = append(options.Etcd, strings.TrimSpace(endpoint))
	}
	switch {
	case len(options.Etcd) == 0 && options.Listen == "":
		return
	case len(options.Etcd) == 0:
		l.fail(k.at("listen"), "needs etcd beside it; leave both out for one node on PostgreSQL")
	case options.Listen == "":
		l.fail(k.at("etcd"), "needs listen beside it: the address at which other nodes reach this one")
	case table.SecretEnv == "" && options.TLS == nil:
		l.fail(k, "needs secret_env, or tls_cert, tls_key and tls_ca, so that nodes can authenticate each other")
	}
	if options.Name != "" && !bareKey.MatchString(options.Name) {
		l.fail(k.at("name"), "has %.80q; use letters, digits, _ and -", options.Name)
	}
	l.config.Host.Backend, l.config.Cluster = cluster.Node(url, options), &options
}

// mutualTLS reads the three files whose keys have a prefix, or returns nil if none is named.
func (l *loader) mutualTLS(table key, prefix, cert, private, authority string) *tls.Config {
	pair := l.keyPair(table, prefix, cert, private)
	if authority = l.resolve(authority); pair == nil && authority == "" {
		return nil
	}
	config := &tls.Config{}
	if pair != nil {
		config.Certificates = []tls.Certificate{*pair}
	}
	if authority != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(authority); err != nil {
			l.fail(table.at(prefix+"ca"), "can't be read: %v", err)
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			l.fail(table.at(prefix+"ca"), "names a file with no PEM certificate in it")
		}
	}
	return config
}

func (l *loader) keyPair(table key, prefix, cert, private string) *tls.Certificate {
	switch cert, private = l.resolve(cert), l.resolve(private); {
	case cert == "" && private == "":
	case cert == "":
		l.fail(table.at(prefix+"key"), "needs %scert beside it", prefix)
	case private == "":
		l.fail(table.at(prefix+"cert"), "needs %skey beside it", prefix)
	default:
		pair, err := tls.LoadX509KeyPair(cert, private)
		if err == nil {
			return &pair
		}
		l.fail(table.at(prefix+"cert"), "and %skey can't be used: %v", prefix, err)
	}
	return nil
}
