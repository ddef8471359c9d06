package files

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/dgraph-io/badger/v4/y"
)

// A block is its entries, their offsets, their count, a checksum and its length.
// A checksum is a protobuf message with one varint, which is left out if it is 0.
const (
	sumTag      = 0x10
	maxSumBytes = 1 + binary.MaxVarintLen32
)

func checksum(data []byte) uint64 { return uint64(crc32.Checksum(data, y.CastagnoliCrcTable)) }

// cutSum takes the checksum off the end of data.
func cutSum(data []byte) (rest []byte, sum uint64, ok bool) {
	end := len(data) - 4
	if end < 0 {
		return nil, 0, false
	}
	size := binary.BigEndian.Uint32(data[end:])
	if size > maxSumBytes || int(size) > end {
		return nil, 0, false
	}
	rest, message := data[:end-int(size)], data[end-int(size):end]
	if size == 0 {
		return rest, 0, true
	}
	sum, read := binary.Uvarint(message[1:])
	return rest, sum, message[0] == sumTag && read == len(message)-1
}

// firstBlock finds the block with which data starts, without an index.
func firstBlock(data []byte) (body, rest []byte, ok bool) {
	for end := range len(data) + 1 {
		body, sum, ok := cutSum(data[:end])
		if ok && sum != 0 && checksum(body) == sum {
			return body, data[end:], true
		}
	}
	return nil, nil, false
}

// blockRecords decodes a block whose checksum has matched. Each entry has the
// length that its key shares with the block's first, the length of the rest of
// the key, that rest, and the value.
func blockRecords(body []byte) []Record {
	count := int(binary.BigEndian.Uint32(body[len(body)-4:]))
	end := len(body) - 4 - 4*count
	records := make([]Record, count)
	firstKey := body[4:]
	for i := count - 1; i >= 0; i-- {
		start := int(binary.NativeEndian.Uint32(body[len(body)-4-4*(count-i):]))
		entry := body[start:end]
		shared, own := binary.NativeEndian.Uint16(entry), int(binary.NativeEndian.Uint16(entry[2:]))
		var value y.ValueStruct
		value.Decode(entry[4+own:])
		records[i], end = newRecord(slices.Concat(firstKey[:shared], entry[4:4+own]), value), start
	}
	return records
}
