package toolschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const maxNameBytes = 64

var oddInName = regexp.MustCompile(`[^a-zA-Z0-9_.-]+`)

// rename gives plain names to the top-level properties that lack them, and returns
// the new names by the old, and the old by the new.
func (m *mender) rename(top *object) (renamed, restored map[string]string) {
	properties := objectOf(top.get("properties"))
	renamed, restored = map[string]string{}, map[string]string{}
	for name := range properties.all() {
		if name != "" && len(name) <= maxNameBytes && !oddInName.MatchString(name) {
			continue
		}
		stem := cmp.Or(strings.Trim(oddInName.ReplaceAllString(name, "_"), "_"), "property")
		plain := fmt.Sprintf("%.*s", maxNameBytes, stem)
		for n := len(renamed) + 2; ; n++ {
			if _, taken := restored[plain]; !taken && !properties.has(plain) {
				break
			}
			plain = fmt.Sprintf("%.*s_%d", maxNameBytes-8, stem, n)
		}
		renamed[name], restored[plain] = plain, name
		m.note(place{}, "the property %.80q is called %s", name, plain)
	}
	if len(renamed) == 0 {
		return nil, nil
	}
	top.set("properties", renameMembers(top.get("properties"), renamed))
	if required := requiredOf(top); len(required) > 0 {
		for i, name := range required {
			required[i] = cmp.Or(renamed[name], name)
		}
		top.set("required", encode(distinct(required)))
	}
	return renamed, restored
}

// renameMembers leaves alone what is not a whole JSON object, so that it is refused later.
func renameMembers(value json.RawMessage, names map[string]string) json.RawMessage {
	if kindOf(value) != '{' || !jsontext.Value(value).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return value
	}
	result := newObject()
	for name, member := range objectOf(value).all() {
		if other, found := names[name]; found {
			name = other
		}
		result.set(name, member)
	}
	return result.encode()
}
