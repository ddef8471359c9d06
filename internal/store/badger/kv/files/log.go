package files

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strconv"

	"github.com/dgraph-io/badger/v4/y"

	"troupe/internal/store"
)

const (
	// LogExt ends the name of a write-ahead log.
	LogExt = ".mem"
	// LogBytes is the size at which a log is made. Badger cuts it to its whole
	// transactions when it replays it.
	LogBytes = 16 << 20
	// A log starts with the id of an encryption key, which is 0, and 12 unused bytes.
	logHeaderBytes, keyIDBytes = 20, 8
	sectorBytes                = 512
)

// writeLog is a write-ahead log. Each transaction in it is its records, and then
// one with commitFlag.
type writeLog struct {
	path string
	// whole holds the transactions before the first bad record, which are all
	// that Badger would replay. Their versions run from first to last.
	whole       []Record
	first, last uint64
	// strays are the intact records that follow those transactions.
	strays []Record
	// damage is nil if a crash in the middle of a write explains the strays.
	damage *store.Damage
}

func readLog(path string) (*writeLog, error) {
	log := &writeLog{path: path}
	data, size, err := readWritten(path)
	if err != nil {
		log.damage, err = asDamage(explain(path, err))
		return log, err
	}
	if len(data) < logHeaderBytes {
		log.damage = store.Damaged(path, "is cut short")
		return log, nil
	}
	end, bad := log.readWhole(data)
	used := len(bytes.TrimRight(data, "\x00"))
	resumes := log.readStrays(data, bad, used)
	switch {
	case !log.torn(data, bad, resumes):
		log.damage = store.Damaged(path, "has a bad record at byte %d, which is not a torn last write", bad)
	case size < LogBytes && used > end:
		log.damage = store.Damaged(path, "is cut short")
	case binary.BigEndian.Uint64(data[:keyIDBytes]) != 0:
		log.damage = store.Damaged(path, "has a damaged header")
	}
	return log, nil
}

// readWritten returns a log's size, and its bytes without most of the zeros that fill it up
// to that size. It keeps a sector of them, since a record may end in zeros.
func readWritten(path string) (data []byte, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	const step = 32 << 10
	end, chunk, zeros := info.Size(), make([]byte, step), make([]byte, step)
	for ; end > step; end -= step {
		if _, err := file.ReadAt(chunk, end-step); err != nil {
			return nil, 0, err
		}
		if !bytes.Equal(chunk, zeros) {
			break
		}
	}
	data = make([]byte, min(end+sectorBytes, info.Size()))
	_, err = file.ReadAt(data, 0)
	return data, info.Size(), err
}

// readWhole returns where the whole transactions end, and where the first bad record starts.
func (l *writeLog) readWhole(data []byte) (end, bad int) {
	end, bad = logHeaderBytes, logHeaderBytes
	for {
		record, size := parseRecord(data[bad:])
		if size == 0 || (l.last != 0 && record.Version != l.last+1) {
			return end, bad
		}
		bad += size
		if !record.commits() {
			l.strays = append(l.strays, record)
			continue
		}
		if l.first == 0 {
			l.first = record.Version
		}
		l.whole, l.strays, l.last, end = append(l.whole, l.strays...), nil, record.Version, bad
	}
}

// readStrays searches data[from:to] for intact records, and returns where the first starts.
func (l *writeLog) readStrays(data []byte, from, to int) (first int) {
	for at := from; at < to; {
		record, size := parseRecord(data[at:])
		if size > 0 {
			l.strays = append(l.strays, record)
		}
		if size > 0 && first == 0 {
			first = at
		}
		at += max(size, 1)
	}
	return first
}

// torn reports whether a crash can explain the bad bytes from bad up to resumes.
// Each transaction is synced before the next begins, so only the last can be torn.
// A kill leaves it without its commit record. A power cut may keep that record and
// lose earlier sectors, or their ends, which then read as zeros.
func (l *writeLog) torn(data []byte, bad, resumes int) bool {
	if len(l.strays) == 0 {
		return true
	}
	version := l.strays[0].Version
	if l.last != 0 {
		version = l.last + 1
	}
	if slices.ContainsFunc(l.strays, func(r Record) bool { return r.Version != version }) {
		return false
	}
	if isFlippedCommit(data, bad, version) {
		return false
	}
	for end := (bad/sectorBytes + 1) * sectorBytes; end <= resumes; end += sectorBytes {
		if data[end-1] == 0 {
			return true
		}
	}
	return !slices.ContainsFunc(l.strays, Record.commits)
}

// isFlippedCommit reports whether data holds a version's commit record at an offset,
// but for one byte. A torn write loses so little only at the edge of a sector.
func isFlippedCommit(data []byte, at int, version uint64) bool {
	key, value := y.KeyWithTs([]byte("!badger!txn"), version), strconv.AppendUint(nil, version, 10)
	want := slices.Concat([]byte{commitFlag, 0, byte(len(key)), byte(len(value)), 0}, key, value)
	want = binary.BigEndian.AppendUint32(want, uint32(checksum(want)))
	var wrong []int
	for i := range want {
		if at+i >= len(data) || data[at+i] != want[i] {
			wrong = append(wrong, at+i)
		}
	}
	if len(wrong) != 1 || wrong[0] >= len(data) {
		return false
	}
	return data[wrong[0]] != 0 || (wrong[0]+1)%sectorBytes > 1
}

func (r Record) commits() bool { return r.meta&commitFlag != 0 }

// parseRecord returns the record at the start of data and its size, or 0 if there
// is none. A record is its flags, the user's byte, varints for the lengths of the
// key and the value and for the expiry, the key, the value and a CRC-32C.
func parseRecord(data []byte) (record Record, size int) {
	const maxFieldBytes = 1 << 20
	if len(data) < 2 || (data[0]&^deletedFlag != memberFlag && data[0] != commitFlag) {
		return record, 0
	}
	var fields [3]uint64
	at := 2
	for i := range fields {
		field, read := binary.Uvarint(data[at:])
		if read <= 0 {
			return record, 0
		}
		fields[i], at = field, at+read
	}
	keyBytes, valueBytes := fields[0], fields[1]
	if keyBytes <= versionBytes || max(keyBytes, valueBytes) > maxFieldBytes {
		return record, 0
	}
	valueAt := at + int(keyBytes)
	end := valueAt + int(valueBytes)
	// Versions are stored inverted, so each starts with a byte that UTF-8 never has.
	// A caller's text therefore can't pass for a record when the one around it is torn.
	if end+4 > len(data) || data[valueAt-versionBytes] != 0xff {
		return record, 0
	}
	if checksum(data[:end]) != uint64(binary.BigEndian.Uint32(data[end:])) {
		return record, 0
	}
	value := y.ValueStruct{Meta: data[0], UserMeta: data[1], ExpiresAt: fields[2], Value: data[valueAt:end]}
	return newRecord(data[at:valueAt], value), end + 4
}
