package codec

import (
	"fmt"
	"iter"

	"troupe/messages"
)

// packBytes bounds what a read of one event must load besides that event.
const packBytes = 32 << 10

// Packs encodes consecutive events, a few to a pack, and yields each pack with
// the seq of its last event. A row costs a database far more than its bytes do,
// and this way a usual commit needs only one.
func Packs(events []messages.Record) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for len(events) > 0 {
			n, size := 1, packedSize(events[0])
			for ; n < len(events) && size+packedSize(events[n]) <= packBytes; n++ {
				size += packedSize(events[n])
			}
			if !yield(events[n-1].Seq, make(Writer, 0, size).Events(events[:n])) {
				return
			}
			events = events[n:]
		}
	}
}

func packedSize(event messages.Record) int { return len(event.Type) + len(event.JSON) + 12 }

// Events appends consecutive events, at least one. Nothing may follow them.
func (w Writer) Events(events []messages.Record) Writer {
	w = w.Uint(events[0].Seq)
	for _, event := range events {
		w = w.Text(event.Type).Bytes(event.JSON)
	}
	return w
}

// Events reads a pack, plain or compressed, up to the end of the bytes.
func (r *Reader) Events() []messages.Record {
	r.rest = r.expand(r.rest)
	var events []messages.Record
	for seq := r.Uint(); r.More(); seq++ {
		events = append(events, messages.Record{Seq: seq, Type: r.Text(), JSON: r.Bytes()})
	}
	return events
}

// Page gathers from packs the events with After < seq <= Through, until they
// reach MaxBytes.
type Page struct {
	After, Through uint64
	MaxBytes       int
	Events         []messages.Record
	size           int
}

// Full reports whether the page wants no more events.
func (p *Page) Full() bool {
	return p.next() > p.Through || (len(p.Events) > 0 && p.size >= p.MaxBytes)
}

// Room is how many more bytes the page wants.
func (p *Page) Room() int { return p.MaxBytes - p.size }

func (p *Page) next() uint64 { return p.After + 1 + uint64(len(p.Events)) }

// Add takes what the page wants from the next pack of a log.
func (p *Page) Add(pack []byte) error {
	r := Read(pack)
	events := r.Events()
	if r.Err() != nil {
		return r.Err()
	}
	for _, event := range events {
		switch {
		case p.Full():
			return nil
		case event.Seq > p.next():
			return fmt.Errorf("%w: event %d is missing", ErrDamaged, p.next())
		case event.Seq == p.next():
			p.Events = append(p.Events, event)
			p.size += len(event.JSON)
		}
	}
	return nil
}
