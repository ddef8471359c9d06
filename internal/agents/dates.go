package agents

import (
	"context"
	"errors"

	"troupe/internal/store"
	"troupe/messages"
)

// Dated reads the latest version of an agent, and when its first version was stored.
func (d *Directory) Dated(ctx context.Context, tenant, name string) (messages.DatedAgent, error) {
	id := messages.AgentID{Name: name}
	at := d.locate(tenant, id)
	latest, err := d.store.Agent(ctx, at.tenant, at.name, 0)
	if err != nil {
		return messages.DatedAgent{}, nameMissing(id, err)
	}
	// A name that was deleted and put again goes on counting, so its first version need not be 1.
	first := latest
	for missing := 0; missing+1 < first.Version; {
		middle := (missing + first.Version) / 2
		switch earlier, err := d.store.Agent(ctx, at.tenant, at.name, middle); {
		case err == nil:
			first = earlier
		case errors.Is(err, store.ErrNotFound):
			missing = middle
		default:
			return messages.DatedAgent{}, err
		}
	}
	agent, err := decode(latest)
	if err != nil {
		return messages.DatedAgent{}, err
	}
	return messages.DatedAgent{Agent: *agent, CreatedAt: first.CreatedAt, UpdatedAt: latest.CreatedAt}, nil
}
