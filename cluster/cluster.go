// Package cluster runs a host on PostgreSQL, alone or as one of several nodes.
// Only programs that import it link the clients of PostgreSQL, etcd and gRPC.
//
//	host, err := troupe.Open(troupe.Options{Backend: cluster.Postgres(url), Models: models})
package cluster

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"troupe"
	"troupe/internal/cluster"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/internal/store/postgres"
	"troupe/metrics"
)

// Config says how a node finds and trusts the others; docs/cluster.md lists its fields.
type Config = cluster.Config

// Postgres keeps the data of one host, which needs no etcd, in the database at url.
func Postgres(url string) *troupe.Backend {
	return &troupe.Backend{OpenStore: opener(postgres.Config{URL: url}), OpenBeside: opener(postgres.Config{URL: url, NoMigration: true})}
}

func opener(config postgres.Config) func(zerolog.Logger, *metrics.Metrics) (store.Store, error) {
	return func(log zerolog.Logger, m *metrics.Metrics) (store.Store, error) {
		if config.URL == "" {
			// The driver would fall back on its environment, and open some other database.
			return nil, errors.New("cluster: the URL of the PostgreSQL database is empty")
		}
		config := config
		config.Log, config.Metrics = log, m
		return postgres.Open(context.Background(), config)
	}
}

// Node makes a host one of several nodes that share the database at url.
func Node(url string, config Config) *troupe.Backend {
	backend := Postgres(url)
	backend.NewCluster = func(log zerolog.Logger) (routing.Cluster, error) { return cluster.New(config, log) }
	return backend
}
