package archive

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"troupe/internal/store"
)

// An archive is a line of text and then frames: length, checksum, body, checksum.
// Each checksum covers everything before it but the checksums, so a frame that is
// dropped, repeated or moved fails too, and a damaged length allocates nothing.
// The end marker is a frame with no body.
const (
	magic       = "troupe backup "
	bufferBytes = 256 << 10
	maxBody     = store.MaxEvents + 1<<20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// running is the checksum and the length of an archive so far.
type running struct {
	sum   uint32
	bytes int64
}

// add takes in a piece, and returns the checksum that follows it.
func (r *running) add(piece []byte) []byte {
	r.sum = crc32.Update(r.sum, castagnoli, piece)
	r.bytes += int64(len(piece)) + crc32.Size
	return binary.BigEndian.AppendUint32(nil, r.sum)
}

type writer struct {
	running
	out  *bufio.Writer
	body []byte
}

func (w *writer) begin() error { return w.piece(fmt.Appendf(nil, "%s%d\n", magic, Version)) }

func (w *writer) item(item store.Item) error {
	w.body = encode(w.body[:0], item)
	return w.frame(w.body)
}

func (w *writer) end() error {
	if err := w.frame(nil); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *writer) frame(body []byte) error {
	if err := w.piece(binary.BigEndian.AppendUint32(nil, uint32(len(body)))); err != nil {
		return err
	}
	return w.piece(body)
}

func (w *writer) piece(piece []byte) error {
	if _, err := w.out.Write(piece); err != nil {
		return err
	}
	_, err := w.out.Write(w.add(piece))
	return err
}

type reader struct {
	running
	in *bufio.Reader
}

func (r *reader) begin() error {
	start, err := r.in.Peek(len(magic) + 10)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	line, _, whole := strings.Cut(string(start), "\n")
	number, ours := strings.CutPrefix(line, magic)
	version, invalid := strconv.Atoi(number)
	switch {
	case !whole && err != nil && (ours || strings.HasPrefix(magic, line)):
		return ErrCutShort
	case !ours || invalid != nil:
		return fmt.Errorf("%w: it does not begin as one; if it is compressed, unpack it first", ErrFormat)
	case version > Version:
		return fmt.Errorf("%w: it has format %d and this version reads up to %d; upgrade Troupe", ErrFormat, version, Version)
	}
	_, err = r.piece(uint32(len(line)) + 1)
	return err
}

// item returns nil at the end marker.
func (r *reader) item() (store.Item, error) {
	length, err := r.piece(4)
	if err != nil {
		return nil, err
	}
	body, err := r.piece(binary.BigEndian.Uint32(length))
	if err != nil {
		return nil, err
	}
	if len(body) == 0 {
		return nil, r.end()
	}
	item, err := decode(body)
	if err != nil {
		return nil, r.damaged()
	}
	return item, nil
}

func (r *reader) end() error {
	switch _, err := r.in.ReadByte(); {
	case err == nil:
		return r.damaged()
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

func (r *reader) piece(size uint32) ([]byte, error) {
	if size > maxBody {
		return nil, r.damaged()
	}
	read := make([]byte, size+crc32.Size)
	if _, err := io.ReadFull(r.in, read); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, ErrCutShort
	} else if err != nil {
		return nil, err
	}
	piece, sum := read[:size], read[size:]
	if string(r.add(piece)) != string(sum) {
		return nil, r.damaged()
	}
	return piece, nil
}

func (r *reader) damaged() error { return fmt.Errorf("%w (found at byte %d)", ErrDamaged, r.bytes) }
