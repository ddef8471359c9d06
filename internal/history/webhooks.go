package history

import (
	"maps"
	"slices"
	"strings"

	"troupe/actors/session"
	"troupe/internal/store"
)

// DeliveryWait says that sessions have events for a webhook.
type DeliveryWait struct {
	// Tenant is the [TenantTag].
	Tenant, Webhook string
	// Ready is false while they wait for the time of their next attempt.
	Ready bool
	// IsRetry says that the events which are ready have failed before.
	IsRetry bool
}

// A session has one key in the store's index of waits. With events for webhooks, it begins with
// a letter, the tenant's tag, and a comma, a mark and a name for each webhook. The turn's key follows a bar.
const (
	deliveriesKind = "h"
	// Retries have a key apart from first attempts, so that events which a receiver will never take can't hold up the rest.
	firstMark, retryMark, laterMark = "+", "~", "-"
)

// waitKey leaves out the webhooks that don't fit beside a turn's very long key, until that wait is over.
func waitKey(tenant string, state *session.State) string {
	turn := turnKey(tenant, state)
	if len(state.Webhooks) == 0 {
		return turn
	}
	start := deliveriesKind + TenantTag(tenant)
	key := start
	for _, name := range slices.Sorted(maps.Keys(state.Webhooks)) {
		mark := firstMark
		if queue := state.Webhooks[name]; queue.Ready() == 0 {
			mark = laterMark
		} else if queue.Failures > 0 {
			mark = retryMark
		}
		if longer := key + "," + mark + name; len(longer)+1+len(turn) <= store.MaxName {
			key = longer
		}
	}
	if key == start {
		return turn
	}
	return key + "|" + turn
}

func parseDeliveries(key string) (waits []DeliveryWait, turnKey string) {
	rest, found := strings.CutPrefix(key, deliveriesKind)
	if !found {
		return nil, key
	}
	rest, turnKey, _ = strings.Cut(rest, "|")
	fields := strings.Split(rest, ",")
	for _, field := range fields[1:] {
		waits = append(waits, DeliveryWait{Tenant: fields[0], Webhook: field[1:], Ready: field[:1] != laterMark, IsRetry: field[:1] == retryMark})
	}
	return waits, turnKey
}
