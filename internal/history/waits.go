package history

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"troupe/actors/session"
	"troupe/internal/store"
)

// Wait is what the turns under one key of the store's index have in common. A key is
// for one tenant, so that tenants resume side by side and each one's turns can be counted.
type Wait struct {
	// Tenant is the [TenantTag].
	Tenant string
	// Queued turns wait for a place at a model that is well. Others wait for one of
	// the Models to come back or, if there are none, for a time.
	Queued bool
	Models []string
	// Deliveries are what the sessions' outboxes wait for, whether or not a turn waits too.
	Deliveries []DeliveryWait
}

// A key is a letter for the kind of wait, the tenant's tag, a slash, and the models.
const (
	queuedKind, outageKind = "q", "w"
	tagLength              = 12
)

// TenantTag stands for a tenant in a key, which has no room for both its name and a model's.
func TenantTag(tenant string) string {
	sum := sha256.Sum256([]byte(tenant))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:tagLength]
}

// turnKey returns "" unless the turn waits. The last fallbacks are left out if they
// don't fit, and so end no wait.
func turnKey(tenant string, state *session.State) string {
	if !state.Waits() {
		return ""
	}
	kind := outageKind
	if state.Queued() {
		kind = queuedKind
	}
	key, separator := kind+TenantTag(tenant), "/"
	for _, name := range state.WaitsFor() {
		if len(key)+1+len(name) <= store.MaxName {
			key, separator = key+separator+name, "\n"
		}
	}
	return key
}

// ParseWait takes a key apart. In a key that has no tag, Tenant is no tenant's.
func ParseWait(key string) Wait {
	deliveries, key := parseDeliveries(key)
	start, names, hasModels := strings.Cut(key, "/")
	wait := Wait{Deliveries: deliveries, Tenant: start[min(1, len(start)):], Queued: strings.HasPrefix(start, queuedKind)}
	if hasModels {
		wait.Models = strings.Split(names, "\n")
	}
	return wait
}
