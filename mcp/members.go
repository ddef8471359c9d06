package mcp

import (
	"encoding/json"

	"troupe/messages"
)

// members is a JSON object from a server. It is read a member at a time, so that
// one of the wrong type counts as missing and spoils no other.
type members map[string]json.RawMessage

// membersOf returns nil for anything but an object.
func membersOf(text json.RawMessage) members {
	var m members
	_ = messages.Unmarshal(text, &m)
	return m
}

func (m members) text(name string) string {
	var text string
	_ = messages.Unmarshal(m[name], &text)
	return text
}

func (m members) flag(name string) bool { return string(m[name]) == "true" }

func (m members) has(name string) bool { return m[name] != nil && string(m[name]) != "null" }
