package wire

import (
	"strings"

	"troupe/messages"
)

// CacheKey returns a request's prompt_cache_key, or "" if it has none.
func (o Options) CacheKey(request *messages.ModelRequest) string {
	if _, configured := o.ExtraBody["prompt_cache_key"]; configured || !o.Profile.CacheKey {
		return ""
	}
	return request.CacheKey
}

// CachesThroughGateway reports whether a request over Chat Completions can turn Claude's cache on.
func (o Options) CachesThroughGateway() bool {
	return o.Profile.Gateway && strings.HasPrefix(o.Model, "anthropic/")
}

// CacheControl returns the mark for Claude's cache.
func (o Options) CacheControl() map[string]string {
	if o.LongCache {
		return map[string]string{"type": "ephemeral", "ttl": "1h"}
	}
	return map[string]string{"type": "ephemeral"}
}

// AddCacheRetention asks OpenAI for the longer lifetime, if that was chosen.
func (o Options) AddCacheRetention(members map[string]any) {
	if o.LongCache {
		members["prompt_cache_retention"] = "24h"
	}
}
