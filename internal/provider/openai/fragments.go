package openai

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

// maxNameBytes is far past any name that a tool may have.
const maxNameBytes = 1024

// detailBytes is what an entry of reasoning_details counts for before it holds anything.
const detailBytes = 64

// calls joins the fragments of tool calls. Servers leave the index out, send 0
// for every call, or change the id with each fragment.
type calls struct {
	byIndex map[int]*wire.Part
	byID    map[string]*wire.Part
	last    *wire.Part
}

func (c *calls) add(reply *wire.Reply, delta *callDelta) {
	if c.last == nil {
		c.byIndex, c.byID = map[int]*wire.Part{}, map[string]*wire.Part{}
	}
	call := c.find(delta)
	if call != nil && repeats(delta, call) {
		return
	}
	if call == nil || starts(delta, call) {
		call = reply.Open(messages.BlockToolCall)
		if delta.ID != "" {
			c.byID[delta.ID] = call
		}
		if delta.Index != nil {
			c.byIndex[*delta.Index] = call
		}
	}
	c.last = call
	id, name := call.Call()
	// A name may come in pieces, or once more with every fragment.
	if delta.Function.Name != name && len(name) < maxNameBytes {
		name += delta.Function.Name
	}
	call.SetCall(cmp.Or(id, delta.ID), name)
	call.Append(wire.Plain(delta.Function.Arguments))
	if wire.Present(delta.ExtraContent) {
		call.SetReplay(callReplay{ExtraContent: delta.ExtraContent})
	}
}

// find returns the call that a fragment would continue.
func (c *calls) find(delta *callDelta) *wire.Part {
	if delta.Index != nil {
		return c.byIndex[*delta.Index]
	}
	return cmp.Or(c.byID[delta.ID], c.last)
}

// repeats reports whether a fragment is a whole call once more, which must not run twice.
func repeats(delta *callDelta, call *wire.Part) bool {
	id, name := call.Call()
	return id != "" && delta.ID == id && delta.Function.Name == name && wire.Plain(delta.Function.Arguments) == call.Text() && call.Finished()
}

// starts reports whether a fragment begins a call in the place of another: it has
// a name, and a new id, or another name or object once the arguments are in.
func starts(delta *callDelta, call *wire.Part) bool {
	id, name := call.Call()
	switch {
	case delta.Function.Name == "" || name == "":
		return false
	case delta.ID != "" && delta.ID != id:
		return true
	case delta.Function.Name != name:
		return call.Text() != "" || delta.Index == nil
	case id != "" && call.Placeholder():
		return false
	}
	return strings.HasPrefix(wire.Plain(delta.Function.Arguments), "{") && call.Finished()
}

// details joins the fragments of reasoning_details into the entries that were
// signed, which is how they must go back.
type details []*detail

type detail struct {
	members map[string]any
	// key names the member that arrives in pieces, if there is one.
	key  string
	text strings.Builder
}

// add returns the size of what the fragment brought that is new.
func (d *details) add(fragment map[string]any) int {
	key := ""
	switch fragment["type"] {
	case "reasoning.text":
		key = "text"
	case "reasoning.summary":
		key = "summary"
	}
	size := 0
	if len(*d) == 0 || !(*d)[len(*d)-1].takes(key, fragment) {
		*d = append(*d, &detail{members: map[string]any{}, key: key})
		size += detailBytes
	}
	entry := (*d)[len(*d)-1]
	for name, value := range fragment {
		if text, ok := value.(string); ok && name == key {
			entry.text.WriteString(text)
			size += len(text)
		} else if old, known := entry.members[name]; !known || value != nil && value != "" && !reflect.DeepEqual(old, value) {
			entry.members[name] = value
			size += len(name) + len(wire.Marshal(value))
		}
	}
	return size
}

func (d *detail) takes(key string, fragment map[string]any) bool {
	signature, _ := d.members["signature"].(string)
	index, _ := d.members["index"].(float64)
	next, _ := fragment["index"].(float64)
	return key != "" && key == d.key && signature == "" && index == next
}

func (d *details) encode() jsontext.Value {
	if len(*d) == 0 {
		return nil
	}
	entries := make([]map[string]any, len(*d))
	for i, entry := range *d {
		if entries[i] = entry.members; entry.key != "" {
			entry.members[entry.key] = entry.text.String()
		}
	}
	return wire.Marshal(entries)
}
