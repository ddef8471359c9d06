package registry

import (
	"context"
	"maps"

	"troupe/messages"
)

// Grant is a tenant's share of a host. A tenant without one has every model and no
// tool group or agent, unless it is removed. The operator has everything.
type Grant struct {
	// Models are names; nil means all.
	Models []string
	// ToolGroups are names given to [Registry.SetToolGroup].
	ToolGroups []string
	// Agents are names of the host's agents. A tenant always has those that it defines itself.
	Agents []string
	// MaxTurns is how many of the tenant's sessions may be running before callers
	// are refused a further turn. 0 means no limit.
	MaxTurns int
	// MaxStorage bounds the bytes of the tenant's logs and attachments. With 0, if
	// another tenant has a grant too, it may hold no more than the disk has left.
	MaxStorage int64
	// DailyUSD bounds what the tenant spends in a day, by UTC, and UserDailyUSD what each of
	// its users does. 0 means no limit. With either, a model that has no price can't be called.
	DailyUSD, UserDailyUSD float64
}

// term lasts from a tenant's grant to its removal.
type term struct {
	ctx context.Context
	end context.CancelFunc
}

// SetGrants replaces all tenants' shares. A tenant that had a grant and now has none is
// removed: it has no model and no tool, and its calls of them are stopped. Its sessions stay.
func (r *Registry) SetGrants(grants map[string]Grant) {
	_ = r.change(func() error {
		for tenant := range r.grants {
			if _, stays := grants[tenant]; !stays {
				r.terms[tenant].end()
			}
		}
		for tenant := range grants {
			if _, had := r.grants[tenant]; !had {
				ctx, end := context.WithCancel(context.Background())
				r.terms[tenant] = term{ctx, end}
			}
		}
		r.grants = maps.Clone(grants)
		return nil
	})
}

// RequireGrants has every tenant without a grant count as removed. A program whose grants
// name all its tenants calls it in Setup, so that a removal outlasts a restart.
func (r *Registry) RequireGrants() {
	_ = r.change(func() error {
		r.grantsRequired = true
		return nil
	})
}

// termOf returns a context that ends when the tenant is removed.
func (r *Registry) termOf(tenant string) context.Context {
	switch term, known := r.terms[tenant]; {
	case tenant == messages.Operator || !known && !r.grantsRequired:
		return context.Background()
	case known:
		return term.ctx
	default:
		ended, end := context.WithCancel(context.Background())
		end()
		return ended
	}
}
