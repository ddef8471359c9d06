package history

import (
	"strings"

	"troupe/internal/store"
)

const modelWait = "model/"

// waitKey names, for the store's index, a wait for any one of some models. The last
// fallbacks are left out if they don't fit, and so end no wait.
func waitKey(models []string) string {
	if len(models) == 0 {
		return ""
	}
	key := modelWait + models[0]
	for _, name := range models[1:] {
		if len(key)+1+len(name) <= store.MaxName {
			key += "\n" + name
		}
	}
	return key
}

// ModelsOf returns the models that the sessions under a key wait for, or nil if they wait for something else.
func ModelsOf(key string) []string {
	if names, found := strings.CutPrefix(key, modelWait); found {
		return strings.Split(names, "\n")
	}
	return nil
}
