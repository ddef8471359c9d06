package files

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
)

// MarkFile is the name of the file that holds a folder's [Mark].
const MarkFile = "SYNCED"

// VersionKey is written by every transaction since format 2. Compaction removes
// deletions, and would otherwise leave no sign of which transactions the tables hold.
const VersionKey = "\x00version"

func (r Record) isVersion() bool { return string(r.Key) == VersionKey }

// Mark says which transactions a folder must hold. Without it, the loss of the
// newest ones would look like a crash before they were written.
//
// It is written after each commit's sync and before its acknowledgement, and is
// not itself synced. So it is exact after a kill, and may lag after a power cut,
// but it is never ahead. The zero Mark, which a folder without a sound one has,
// promises nothing.
type Mark struct {
	// Since is the first transaction from which versions are known to have no gaps.
	Since uint64
	// Synced is the latest transaction that was synced.
	Synced uint64
}

// Encode returns the contents of the file.
func (m Mark) Encode() []byte {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, 20), m.Since)
	data = binary.BigEndian.AppendUint64(data, m.Synced)
	return binary.BigEndian.AppendUint32(data, uint32(checksum(data)))
}

func readMark(dir string) (Mark, error) {
	data, err := os.ReadFile(filepath.Join(dir, MarkFile))
	if errors.Is(err, os.ErrNotExist) {
		return Mark{}, nil
	}
	if err != nil || len(data) != 20 || checksum(data[:16]) != uint64(binary.BigEndian.Uint32(data[16:])) {
		return Mark{}, err
	}
	return Mark{Since: binary.BigEndian.Uint64(data), Synced: binary.BigEndian.Uint64(data[8:])}, nil
}
