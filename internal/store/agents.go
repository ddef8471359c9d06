package store

import (
	"context"
	"time"
)

// Agents keeps each tenant's agent definitions, in every version.
type Agents interface {
	// PutAgent stores a definition as the next version of name, unless the latest
	// version has the same bytes. It returns the version that is then the latest.
	// Unless replaces is 0, it fails with ErrFenced if that is not the latest version, or is deleted.
	PutAgent(ctx context.Context, tenant, name string, definition []byte, replaces int) (Agent, error)
	// Agent returns one version, or with version 0 the latest.
	Agent(ctx context.Context, tenant, name string, version int) (Agent, error)
	// Agents returns the latest version of each of a tenant's agents, sorted by name.
	Agents(ctx context.Context, tenant string) ([]Agent, error)
	// DeleteAgent removes every version. If the name is put again its versions count
	// on, so that one name and version never mean two definitions. It works on a full disk.
	DeleteAgent(ctx context.Context, tenant, name string) error
}

// Agent is one version of a definition. Versions count from 1.
type Agent struct {
	Tenant, Name string
	Version      int
	CreatedAt    time.Time
	// Definition is empty only in an export, for the last version of a deleted agent.
	Definition []byte
}
