package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/y"

	"troupe/internal/store"
)

// Index is an open table with its index, whose checksum has matched. It is safe for concurrent use.
//
// A table is its blocks, then the index, its length, its checksum and that one's length.
type Index struct {
	path  string
	file  *os.File
	index *fb.TableIndex
}

// OpenIndex opens the table at path, and reads its index.
func OpenIndex(path string) (*Index, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, explain(path, err)
	}
	// On Windows, only a file that is opened this way can be removed meanwhile, as Badger must.
	file, err := os.OpenInRoot(filepath.Split(target))
	if err != nil {
		return nil, explain(path, err)
	}
	index, err := readIndex(path, file)
	if err != nil {
		_ = file.Close()
	}
	return index, err
}

// Close closes the table.
func (x *Index) Close() { _ = x.file.Close() }

func readIndex(path string, file *os.File) (*Index, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	footer := make([]byte, min(info.Size(), 4+maxSumBytes+4))
	if _, err := file.ReadAt(footer, info.Size()-int64(len(footer))); err != nil {
		return nil, explain(path, err)
	}
	damage := store.Damaged(path, "is cut short, or its index is damaged")
	rest, sum, ok := cutSum(footer)
	if !ok || len(rest) < 4 {
		return nil, damage
	}
	size := int64(binary.BigEndian.Uint32(rest[len(rest)-4:]))
	start := info.Size() - int64(len(footer)-len(rest)) - 4 - size
	if size == 0 || start < 0 {
		return nil, damage
	}
	data := make([]byte, size)
	if _, err := file.ReadAt(data, start); err != nil {
		return nil, explain(path, err)
	}
	if checksum(data) != sum {
		return nil, damage
	}
	return &Index{path: path, file: file, index: fb.GetRootAsTableIndex(data, 0)}, nil
}

// Size is the memory that the index takes.
func (x *Index) Size() int { return len(x.index.Table().Bytes) }

// Newest is the highest version in the table.
func (x *Index) Newest() uint64 { return x.index.MaxVersion() }

// MayHold is false for nearly every key that the table does not have, and for no other.
func (x *Index) MayHold(key []byte) bool {
	filter := y.Filter(x.index.BloomFilterBytes())
	return len(filter) == 0 || filter.MayContain(y.Hash(key))
}

func (x *Index) blocks() int { return x.index.OffsetsLength() }

func (x *Index) block(i int) (block fb.BlockOffset) {
	x.index.Offsets(&block, i)
	return block
}

func (x *Index) firstKey(i int) []byte {
	block := x.block(i)
	return y.ParseKey(block.KeyBytes())
}

// Span is the keys from From to Through, both included. A nil bound is no bound.
type Span struct{ From, Through []byte }

// Overlaps reports whether any key is in both spans.
func (s Span) Overlaps(other Span) bool { return !s.before(other.From) && !other.before(s.From) }

func (s Span) before(key []byte) bool { return s.Through != nil && bytes.Compare(s.Through, key) < 0 }

// span returns the keys that a block may hold. The versions of one key can
// straddle blocks, so it includes the next block's first key.
func (x *Index) span(i int) Span {
	if i == x.blocks()-1 {
		return Span{From: x.firstKey(i)}
	}
	return Span{x.firstKey(i), x.firstKey(i + 1)}
}

// Check reads the blocks that may hold keys of the span, and returns the first damage.
func (x *Index) Check(span Span) error {
	first := sort.Search(x.blocks(), func(i int) bool { return !x.span(i).before(span.From) })
	end := sort.Search(x.blocks(), func(i int) bool { return span.before(x.firstKey(i)) })
	return x.check(first, end)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (x *Index) check(first, end int) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	for i := first; i < end; i++ {
		if _, err := x.read(i, buffer); err != nil {
			return err
		}
	}
	return nil
}

// read returns a block without its checksum, in buffer.
func (x *Index) read(i int, buffer *[]byte) ([]byte, error) {
	block := x.block(i)
	*buffer = slices.Grow((*buffer)[:0], int(block.Len()))[:block.Len()]
	if _, err := x.file.ReadAt(*buffer, int64(block.Offset())); err != nil {
		return nil, explain(x.path, err)
	}
	body, sum, ok := cutSum(*buffer)
	if !ok || checksum(body) != sum {
		return nil, store.Damaged(x.path, "fails its checksum in the block at byte %d", block.Offset())
	}
	return body, nil
}

// CheckTable reads every byte of the table at path, and returns the first damage.
func CheckTable(path string) error {
	index, err := OpenIndex(path)
	if err != nil {
		return err
	}
	defer index.Close()
	return index.Check(Span{})
}

// checkOpens reads what Badger needs to open a table, which is its index and its
// last block, and returns the table's highest version.
func checkOpens(path string) (newest uint64, err error) {
	index, err := OpenIndex(path)
	if err != nil {
		return 0, err
	}
	defer index.Close()
	return index.Newest(), index.check(index.blocks()-1, index.blocks())
}

// asDamage returns the damage that err is, or else err as a failure.
func asDamage(err error) (*store.Damage, error) {
	if damage, ok := errors.AsType[*store.Damage](err); ok {
		return damage, nil
	}
	return nil, err
}
