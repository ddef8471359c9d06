package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
	"troupe/internal/store/codec"
)

const agentColumns = `tenant, name, version, created_us, nullif(definition, '')`

func scanAgent(row pgx.CollectableRow) (a store.Agent, err error) {
	err = row.Scan((*name)(&a.Tenant), (*name)(&a.Name), &a.Version, (*micros)(&a.CreatedAt), &a.Definition)
	return a, err
}

// PutAgent implements [store.Agents].
func (s *Store) PutAgent(ctx context.Context, tenant, agent string, definition []byte, replaces int) (store.Agent, error) {
	if err := store.CheckAgent(tenant, agent, definition); err != nil {
		return store.Agent{}, err
	}
	a := store.Agent{Tenant: tenant, Name: agent, Definition: definition}
	err := s.writeBytes(ctx, tenant, []any{&a.Version, (*micros)(&a.CreatedAt)}, `select * from troupe.put_agent($1, $2, $3, $4, $5)`,
		name(tenant), name(agent), definition, replaces, codec.Micros(time.Now()))
	return a, err
}

// Agent implements [store.Agents].
func (s *Store) Agent(ctx context.Context, tenant, agent string, version int) (store.Agent, error) {
	found, err := row(ctx, s, scanAgent, `
		select `+agentColumns+` from troupe.agents where tenant = $1 and name = $2 and $3::bigint in (0, version)
		order by version desc limit 1`, name(tenant), name(agent), version)
	if err == nil && found.Definition == nil {
		return store.Agent{}, store.ErrNotFound
	}
	return found, err
}

// Agents implements [store.Agents].
func (s *Store) Agents(ctx context.Context, tenant string) ([]store.Agent, error) {
	return rows(ctx, s, scanAgent, `
		select `+agentColumns+` from troupe.agents where tenant = $1 and octet_length(definition) > 0
		and (name, version) in (select name, max(version) from troupe.agents where tenant = $1 group by name)
		order by name`, name(tenant))
}

// DeleteAgent implements [store.Agents].
func (s *Store) DeleteAgent(ctx context.Context, tenant, agent string) error {
	return s.writeBytes(ctx, tenant, nil, `select troupe.delete_agent($1, $2)`, name(tenant), name(agent))
}
