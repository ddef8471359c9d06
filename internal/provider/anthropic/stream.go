package anthropic

import (
	"cmp"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Block piece          `json:"content_block"`
	Delta piece          `json:"delta"`
	Usage usage          `json:"usage"`
	Error jsontext.Value `json:"error"`
}

// piece is the start of a block, or a change to a block or to the message.
type piece struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Thinking    string         `json:"thinking"`
	Signature   string         `json:"signature"`
	Data        string         `json:"data"`
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	Input       jsontext.Value `json:"input"`
	PartialJSON string         `json:"partial_json"`
	StopReason  string         `json:"stop_reason"`
}

// usage is cumulative, and an event may leave any count out.
type usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
}

func (u *usage) update(v usage) {
	*u = usage{cmp.Or(v.Input, u.Input), cmp.Or(v.Output, u.Output), cmp.Or(v.CacheWrite, u.CacheWrite), cmp.Or(v.CacheRead, u.CacheRead)}
}

type block struct {
	*wire.Part
	signature []byte
	redacted  string
	// input is a call's arguments if no piece of them follows its start.
	input string
}

type decoder struct {
	reply   *wire.Reply
	event   event
	blocks  []*block
	byIndex map[int]*block
	usage   usage
}

// NewDecoder implements [wire.Format].
func (*Format) NewDecoder(reply *wire.Reply) wire.Decoder {
	return &decoder{reply: reply, byIndex: map[int]*block{}}
}

func (d *decoder) Event(_, data []byte) error {
	e := &d.event
	*e = event{}
	if err := wire.Unmarshal(data, e); err != nil {
		return err
	}
	switch e.Type {
	case "content_block_delta":
		d.extend(d.byIndex[e.Index], &e.Delta)
	case "content_block_start":
		d.start(e.Index, &e.Block)
	case "message_start":
		d.count(e.Message.Usage)
	case "message_delta":
		d.count(e.Usage)
		d.reply.End(e.Delta.StopReason)
	case "message_stop":
		d.reply.Done()
		return io.EOF
	default:
		if e.Type == "error" || wire.Present(e.Error) {
			return wire.Failure(data)
		}
	}
	return nil
}

var blockTypes = map[string]messages.BlockType{
	"text":              messages.BlockText,
	"thinking":          messages.BlockReasoning,
	"redacted_thinking": messages.BlockReasoning,
	"tool_use":          messages.BlockToolCall,
}

func (d *decoder) start(index int, start *piece) {
	kind, known := blockTypes[start.Type]
	if !known {
		delete(d.byIndex, index)
		return
	}
	b := &block{Part: d.reply.Open(kind), redacted: start.Data, input: wire.Plain(start.Input)}
	d.reply.Count(len(b.redacted) + len(b.input))
	if kind == messages.BlockToolCall {
		b.SetCall(start.ID, start.Name)
	}
	d.blocks, d.byIndex[index] = append(d.blocks, b), b
	d.extend(b, start)
}

func (d *decoder) extend(b *block, p *piece) {
	if b != nil {
		b.Append(cmp.Or(p.Text, p.Thinking, p.PartialJSON))
		b.signature = append(b.signature, p.Signature...)
		d.reply.Count(len(p.Signature))
	}
}

func (d *decoder) count(reported usage) {
	d.usage.update(reported)
	u := d.usage
	d.reply.Usage = messages.Usage{
		InputTokens: u.Input + u.CacheWrite + u.CacheRead, OutputTokens: u.Output, CachedTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite,
	}
}

func (d *decoder) Finish() {
	for _, b := range d.blocks {
		switch {
		case b.Type() == messages.BlockToolCall && b.Text() == "" && !d.reply.Truncated():
			b.Append(b.input)
		case b.Type() != messages.BlockReasoning:
		case b.redacted != "":
			b.SetReplay(replay{Redacted: b.redacted})
		case len(b.signature) > 0 || !d.reply.Truncated():
			b.SetReplay(replay{Signature: new(string(b.signature))})
		}
	}
}
