// Package codec is the binary form of what the stores and the archive keep:
// varints and length-prefixed bytes, in an order that both sides know. Changing
// a form here changes the format of all three.
package codec

import (
	"encoding/binary"
	"errors"
	"time"

	"troupe/messages"
)

// ErrDamaged is for bytes that no Writer made.
var ErrDamaged = errors.New("the stored data is damaged")

// Writer is encoded bytes. Each method appends, as the built-in does.
type Writer []byte

// Uint appends a number.
func (w Writer) Uint(n uint64) Writer { return binary.AppendUvarint(w, n) }

// Int appends a signed number.
func (w Writer) Int(n int64) Writer { return binary.AppendVarint(w, n) }

// Fixed appends a number in eight bytes, which sort as the numbers do.
func (w Writer) Fixed(n uint64) Writer { return binary.BigEndian.AppendUint64(w, n) }

// Bytes appends b after its length.
func (w Writer) Bytes(b []byte) Writer { return append(w.Uint(uint64(len(b))), b...) }

// Text appends s after its length.
func (w Writer) Text(s string) Writer { return append(w.Uint(uint64(len(s))), s...) }

// Key appends a session's key.
func (w Writer) Key(key messages.Key) Writer { return w.Text(key.Tenant).Text(key.ID) }

// Time appends a time, to the microsecond.
func (w Writer) Time(t time.Time) Writer { return w.Int(Micros(t)) }

// Micros returns t as the stores keep it: in microseconds since 1970, or 0 for the zero time.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// Time is the reverse of [Micros].
func Time(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// A reference ends with a number whose bits say which optional parts follow, in this order.
const (
	hasOriginal = 1 << iota
	hasText
	hasDerived
)

// Ref appends a reference to an attachment.
func (w Writer) Ref(ref messages.Ref) Writer {
	w = w.Text(ref.AttachmentID).Text(ref.MediaType).Text(ref.Name)
	w = w.Int(int64(ref.Bytes)).Int(int64(ref.Width)).Int(int64(ref.Height))
	var (
		parts    uint64
		optional Writer
	)
	if original := ref.OriginalDimensions; original != nil {
		parts, optional = parts|hasOriginal, optional.Int(int64(original.Width)).Int(int64(original.Height))
	}
	if ref.Characters != 0 || ref.Pages != 0 {
		parts, optional = parts|hasText, optional.Int(int64(ref.Characters)).Int(int64(ref.Pages))
	}
	if ref.Derived != nil {
		parts, optional = parts|hasDerived, optional.Text(ref.Derived.Index).Int(int64(ref.Derived.Bytes))
	}
	return append(w.Uint(parts), optional...)
}

// Reader takes apart what a Writer made. After damage it returns zeros, so one
// look at Err is enough. The slices that it returns share its bytes.
type Reader struct {
	rest []byte
	err  error
}

// Read returns a reader of data.
func Read(data []byte) *Reader { return &Reader{rest: data} }

// Err returns ErrDamaged if any read went wrong.
func (r *Reader) Err() error { return r.err }

// More reports whether bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *Reader) fail() { r.rest, r.err = nil, ErrDamaged }

func varint[N any](r *Reader, decode func([]byte) (N, int)) N {
	n, size := decode(r.rest)
	if size <= 0 {
		r.fail()
		return n
	}
	r.rest = r.rest[size:]
	return n
}

// Uint reads a number.
func (r *Reader) Uint() uint64 { return varint(r, binary.Uvarint) }

// Int reads a signed number.
func (r *Reader) Int() int64 { return varint(r, binary.Varint) }

// Fixed reads a number of eight bytes.
func (r *Reader) Fixed() uint64 {
	if b := r.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Bytes reads bytes, and returns nil for none.
func (r *Reader) Bytes() []byte {
	if b := r.take(r.Uint()); len(b) > 0 {
		return b
	}
	return nil
}

// Text reads a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Key reads a session's key.
func (r *Reader) Key() messages.Key { return messages.Key{Tenant: r.Text(), ID: r.Text()} }

// Time reads a time.
func (r *Reader) Time() time.Time { return Time(r.Int()) }

// Ref reads a reference to an attachment.
func (r *Reader) Ref() messages.Ref {
	ref := messages.Ref{
		AttachmentID: r.Text(), MediaType: r.Text(), Name: r.Text(),
		Bytes: int(r.Int()), Width: int(r.Int()), Height: int(r.Int()),
	}
	parts := r.Uint()
	if parts&hasOriginal != 0 {
		ref.OriginalDimensions = &messages.Dimensions{Width: int(r.Int()), Height: int(r.Int())}
	}
	if parts&hasText != 0 {
		ref.Characters, ref.Pages = int(r.Int()), int(r.Int())
	}
	if parts&hasDerived != 0 {
		ref.Derived = &messages.Derived{Index: r.Text(), Bytes: int(r.Int())}
	}
	return ref
}
