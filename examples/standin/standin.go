// Package standin lets the examples run without a model service.
package standin

import (
	"os"

	"troupe/provider"
	"troupe/registry"
	"troupe/troupetest"
)

// Usage describes the flag whose value goes to [Or].
const Usage = "a real model, as `PROVIDER/NAME`, with the provider's usual key variable set"

// Or returns the catalogue's model of that name or, without a name, the fallback.
func Or(name string, fallback registry.Model) (registry.Model, error) {
	if name == "" {
		return fallback, nil
	}
	return provider.FromCatalog(name, os.Getenv)
}

// Script is the scripted model that the examples fall back on.
type Script = troupetest.Script

// Call returns a call of a tool, for a script's reply.
var Call = troupetest.Call
