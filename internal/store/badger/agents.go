package badger

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
)

// A deleted agent leaves its last version with no definition, for the next to count on from.
// That has a key of its own, so that every key that held a definition can be erased.

// PutAgent implements [store.Agents].
func (s *Store) PutAgent(ctx context.Context, tenant, name string, definition []byte, replaces int) (agent store.Agent, err error) {
	if err := store.CheckAgent(tenant, name, definition); err != nil {
		return agent, err
	}
	err = s.write(ctx, smallRecord+len(definition), func(tx *kv.Tx) (err error) {
		agent, err = lastVersion(tx, tenant, name)
		if err == nil && replaces != 0 && (agent.Version != replaces || agent.Definition == nil) {
			return store.ErrFenced
		}
		if err != nil || bytes.Equal(agent.Definition, definition) {
			return err
		}
		agent = store.Agent{Tenant: tenant, Name: name, Version: agent.Version + 1, CreatedAt: store.Truncate(time.Now()), Definition: definition}
		return s.putAgent(tx, agent)
	})
	return agent, err
}

func definitionKey(agent store.Agent) []byte {
	return versionPrefix(agent.Tenant, agent.Name, agent.Version).Uint(uint64(min(len(agent.Definition), 1)))
}

func (s *Store) putAgent(tx *kv.Tx, agent store.Agent) error {
	tx.Set(definitionKey(agent), codec.Writer{}.Time(agent.CreatedAt).Bytes(agent.Definition))
	return s.addStored(tx, agent.Tenant, int64(len(agent.Definition)))
}

func decodeAgent(entry kv.Entry) (store.Agent, error) {
	key, value := fields(entry.Key), codec.Read(entry.Value)
	agent := store.Agent{Tenant: key.Text(), Name: key.Text(), Version: int(^key.Fixed()), CreatedAt: value.Time(), Definition: value.Bytes()}
	return agent, cmp.Or(key.Err(), value.Err())
}

// firstAgent returns the first of some versions, or version 0.
func firstAgent(versions iter.Seq2[kv.Entry, error]) (store.Agent, error) {
	for entry, err := range versions {
		if err != nil {
			return store.Agent{}, err
		}
		return decodeAgent(entry)
	}
	return store.Agent{}, nil
}

func lastVersion(from source, tenant, name string) (store.Agent, error) {
	return firstAgent(from.Scan(agentPrefix(tenant).Text(name), nil))
}

// Agent implements [store.Agents].
func (s *Store) Agent(ctx context.Context, tenant, name string, version int) (store.Agent, error) {
	prefix := []byte(agentPrefix(tenant).Text(name))
	if version != 0 {
		prefix = versionPrefix(tenant, name, version)
	}
	agent, err := read(ctx, s, func(view *kv.View) (store.Agent, error) { return firstAgent(view.Seek(prefix, nil)) })
	if err == nil && agent.Definition == nil {
		return store.Agent{}, store.ErrNotFound
	}
	return agent, err
}

// Agents implements [store.Agents]. It skips from each name's latest version to the next name.
func (s *Store) Agents(ctx context.Context, tenant string) ([]store.Agent, error) {
	agents, err := read(ctx, s, func(view *kv.View) (agents []store.Agent, err error) {
		prefix := agentPrefix(tenant)
		for place := []byte(nil); ; {
			agent, err := firstAgent(view.Seek(prefix, place))
			if err != nil || agent.Version == 0 {
				return agents, err
			}
			if agent.Definition != nil {
				agents = append(agents, agent)
			}
			place = versionPrefix(tenant, agent.Name, 0)[len(prefix):]
		}
	})
	slices.SortFunc(agents, func(a, b store.Agent) int { return cmp.Compare(a.Name, b.Name) })
	return agents, err
}

// DeleteAgent implements [store.Agents].
func (s *Store) DeleteAgent(ctx context.Context, tenant, name string) error {
	return s.write(ctx, upkeep, func(tx *kv.Tx) error {
		last, err := lastVersion(tx, tenant, name)
		if err != nil || last.Definition == nil {
			return cmp.Or(err, store.ErrNotFound)
		}
		if err := s.removeVersions(tx, tenant, name); err != nil {
			return err
		}
		last.Definition = nil
		return s.putAgent(tx, last)
	})
}

func (s *Store) removeVersions(tx *kv.Tx, tenant, name string) error {
	prefix, size := agentPrefix(tenant).Text(name), 0
	var erased [][]byte
	for entry, err := range tx.Scan(prefix, nil) {
		if err != nil {
			return err
		}
		agent, err := decodeAgent(entry)
		if err != nil {
			return err
		}
		if agent.Definition != nil {
			size += len(agent.Definition)
			erased = append(erased, definitionKey(agent))
		}
	}
	if err := eraseLater(tx, erased...); err != nil {
		return err
	}
	// Keys also finds the chunks of a large definition.
	for entry, err := range tx.Keys(prefix) {
		if err != nil {
			return err
		}
		tx.Delete(entry.Key)
	}
	return s.addStored(tx, tenant, -int64(size))
}
