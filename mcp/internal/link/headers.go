package link

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"troupe/messages"
)

// Mirrored is an argument that a server wants repeated in an HTTP header, for its
// proxies to route by.
type Mirrored struct {
	path   []string
	header string
}

// MirroredIn finds the properties of a schema that have the keyword x-mcp-header.
func MirroredIn(schema json.RawMessage) []Mirrored {
	var root any
	_ = messages.Unmarshal(schema, &root)
	return mirroredUnder(root, nil)
}

func mirroredUnder(schema any, path []string) []Mirrored {
	var found []Mirrored
	keywords, _ := schema.(object)
	if header, _ := keywords["x-mcp-header"].(string); httpguts.ValidHeaderFieldName(header) {
		found = append(found, Mirrored{path: slices.Clone(path), header: "Mcp-Param-" + header})
	}
	properties, _ := keywords["properties"].(object)
	for name, property := range properties {
		found = append(found, mirroredUnder(property, append(path, name))...)
	}
	return found
}

func (c Call) header() http.Header {
	header := http.Header{"Mcp-Name": {headerValue(c.Name)}}
	for _, mirrored := range c.Mirrored {
		value := c.Arguments
		for _, name := range mirrored.path {
			var members map[string]json.RawMessage
			_ = messages.Unmarshal(value, &members)
			value = members[name]
		}
		if len(value) == 0 || strings.ContainsRune("n{[", rune(value[0])) {
			continue
		}
		text := string(value)
		if value[0] == '"' {
			_ = messages.Unmarshal(value, &text)
		}
		header.Set(mirrored.header, headerValue(text))
	}
	return header
}

// headerValue wraps text that a header would not carry unchanged, as the protocol prescribes.
func headerValue(text string) string {
	const prefix = "=?base64?"
	if text == strings.TrimSpace(text) && !strings.HasPrefix(text, prefix) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}
