package responses

import (
	"cmp"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

type event struct {
	Type        string         `json:"type"`
	OutputIndex int            `json:"output_index"`
	Delta       string         `json:"delta"`
	Item        *item          `json:"item"`
	Response    *response      `json:"response"`
	Error       jsontext.Value `json:"error"`
}

type item struct {
	Type      string      `json:"type"`
	ID        string      `json:"id"`
	CallID    string      `json:"call_id"`
	Name      string      `json:"name"`
	Arguments string      `json:"arguments"`
	Phase     string      `json:"phase"`
	Encrypted string      `json:"encrypted_content"`
	Content   []paragraph `json:"content"`
	Summary   []paragraph `json:"summary"`
}

type paragraph struct {
	Text    string `json:"text"`
	Refusal string `json:"refusal"`
}

type response struct {
	Status     string         `json:"status"`
	Error      jsontext.Value `json:"error"`
	Output     jsontext.Value `json:"output"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Details struct {
			Cached     int64 `json:"cached_tokens"`
			CacheWrite int64 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

// place names an output item. Some servers send no index, and some a new id with
// each event, so the type helps to tell items apart.
type place struct {
	index int
	kind  messages.BlockType
}

type decoder struct {
	reply *wire.Reply
	event event
	open  map[place]*wire.Part
	calls map[string]*wire.Part
	// reasoned says that encrypted reasoning has come, to which later items are tied by id.
	reasoned bool
}

// NewDecoder implements [wire.Format].
func (*Format) NewDecoder(reply *wire.Reply) wire.Decoder {
	return &decoder{reply: reply, open: map[place]*wire.Part{}, calls: map[string]*wire.Part{}}
}

var itemTypes = map[string]messages.BlockType{
	"message":       messages.BlockText,
	"reasoning":     messages.BlockReasoning,
	"function_call": messages.BlockToolCall,
}

func (d *decoder) Event(name, data []byte) error {
	switch string(name) {
	case "response.created", "response.in_progress", "response.content_part.added", "response.content_part.done", "response.output_text.done":
		// These repeat the request or the reply, and are not worth decoding.
		return nil
	}
	if string(data) == "[DONE]" {
		return io.EOF
	}
	e := &d.event
	*e = event{}
	if err := wire.Unmarshal(data, e); err != nil {
		return err
	}
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		d.part(messages.BlockText).Append(e.Delta)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		d.part(messages.BlockReasoning).Append(e.Delta)
	case "response.reasoning_summary_part.added":
		if part := d.part(messages.BlockReasoning); part.Text() != "" {
			part.Append("\n\n")
		}
	case "response.output_item.added", "response.output_item.done":
		d.item(e.Item, e.Type == "response.output_item.done")
	case "response.function_call_arguments.delta":
		d.part(messages.BlockToolCall).Append(e.Delta)
	case "response.completed", "response.incomplete", "response.failed":
		return d.end(cmp.Or(e.Response, &response{}))
	default:
		if e.Type == "error" || wire.Present(e.Error) {
			return wire.Failure(data)
		}
	}
	return nil
}

// part returns the block that the current event is about.
func (d *decoder) part(kind messages.BlockType) *wire.Part {
	at := place{d.event.OutputIndex, kind}
	part := d.open[at]
	if part == nil {
		part = d.reply.Open(kind)
		d.open[at] = part
	}
	return part
}

func (d *decoder) item(it *item, done bool) {
	if it == nil || itemTypes[it.Type] == "" {
		return
	}
	kind := itemTypes[it.Type]
	part := d.part(kind)
	if kind == messages.BlockToolCall {
		part = d.call(part, it, done)
	}
	if !done {
		return
	}
	if kind == messages.BlockToolCall && it.Arguments != "" && (!part.Finished() || part.Placeholder()) {
		part.SetArguments(it.Arguments)
	} else if !part.Begun() {
		part.Append(it.text())
	}
	saved := replay{Encrypted: it.Encrypted, Phase: it.Phase}
	if d.reasoned = d.reasoned || it.Encrypted != ""; d.reasoned {
		saved.ID = it.ID
	}
	if saved != (replay{}) {
		part.SetReplay(saved)
	}
}

// call names a call's block. Where a server sends no indexes, calls share a place,
// and their ids tell them apart.
func (d *decoder) call(part *wire.Part, it *item, done bool) *wire.Part {
	if id, _ := part.Call(); id != "" && id != it.CallID {
		if earlier := d.calls[it.CallID]; done && earlier != nil {
			return earlier
		}
		delete(d.open, place{d.event.OutputIndex, messages.BlockToolCall})
		part = d.part(messages.BlockToolCall)
	}
	part.SetCall(it.CallID, it.Name)
	d.calls[it.CallID] = part
	return part
}

// text returns all that an item says, for a server that did not stream it.
func (it *item) text() string {
	var texts []string
	for _, p := range append(it.Summary, it.Content...) {
		texts = append(texts, cmp.Or(p.Text, p.Refusal))
	}
	return strings.Join(texts, "\n\n")
}

func (d *decoder) end(r *response) error {
	u := r.Usage
	d.reply.Usage = messages.Usage{InputTokens: u.Input, OutputTokens: u.Output, CachedTokens: u.Details.Cached, CacheWriteTokens: u.Details.CacheWrite}
	if wire.Present(r.Error) {
		return wire.Failure(r.Error)
	}
	if len(d.open) == 0 && wire.Present(r.Output) {
		if err := d.output(r.Output); err != nil {
			return err
		}
	}
	// The event and the response each have a status, and either may tell of trouble.
	status := strings.TrimPrefix(d.event.Type, "response.")
	if status == "completed" {
		status = cmp.Or(r.Status, status)
	}
	if status == "incomplete" {
		status = cmp.Or(r.Incomplete.Reason, status)
	}
	d.reply.End(status)
	return io.EOF
}

// output takes the items of the last event, for a server that streamed none.
func (d *decoder) output(list jsontext.Value) error {
	var items []*item
	if err := wire.Unmarshal(list, &items); err != nil {
		return err
	}
	for i, it := range items {
		d.event.OutputIndex = i
		d.item(it, true)
	}
	return nil
}

func (*decoder) Finish() {}
