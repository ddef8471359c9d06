// Package backend lets a host run on a store and a cluster that it does not import.
package backend

import (
	"github.com/rs/zerolog"

	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/metrics"
)

// Backend opens what a host runs on.
type Backend struct {
	OpenStore func(log zerolog.Logger, m *metrics.Metrics) (store.Store, error)
	// OpenBeside, unless nil, takes OpenStore's place for a tool that may run beside
	// live nodes. It must not migrate the store, which would shut them out.
	OpenBeside func(log zerolog.Logger, m *metrics.Metrics) (store.Store, error)
	// NewCluster is nil for a host that is alone.
	NewCluster func(log zerolog.Logger) (routing.Cluster, error)
}
