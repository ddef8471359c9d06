// Package secret keeps keys out of text that came from a service, which may echo
// whatever it was sent.
package secret

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// minBytes is the shortest key that is hidden. Placeholders such as "none" are ordinary words too.
	minBytes = 8
	maxRunes = 1000
)

// Set holds the values that nobody may see.
type Set struct{ values []string }

// NewSet takes keys, and headers' values that may hold one.
func NewSet(values ...string) Set {
	var set Set
	for _, value := range values {
		if value = strings.TrimPrefix(value, "Bearer "); len(value) >= minBytes {
			set.values = append(set.values, value)
		}
	}
	// A value that holds another must be hidden first.
	slices.SortFunc(set.values, func(a, b string) int { return len(b) - len(a) })
	return set
}

// Hide makes a message fit to show. It cuts last, so that no half of a key is left.
func (s Set) Hide(message string) string {
	for _, value := range s.values {
		message = strings.ReplaceAll(message, value, "[hidden]")
	}
	return fmt.Sprintf("%.*s", maxRunes, strings.ToValidUTF8(message, "\uFFFD"))
}
