package files

import (
	"bytes"
	"encoding/binary"
	"os"

	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"

	"troupe/internal/store"
)

// A manifest is this header, and then sets of changes, each after its length and its CRC-32C.
var manifestHeader = []byte("Bdgr\x00\x00\x00\x08")

type manifest struct {
	// levels holds the level of each listed table, by its id.
	levels map[uint64]uint32
	// removed holds the tables that were once listed.
	removed map[uint64]bool
	// whole is the length of what could be read, and size that of the file.
	whole, size int
}

// readManifest reads as much as it can. A bad tail is no error, since a crash may leave one.
func readManifest(path string) (manifest, error) {
	m := manifest{levels: map[uint64]uint32{}, removed: map[uint64]bool{}}
	data, err := os.ReadFile(path)
	if err != nil {
		return m, explain(path, err)
	}
	rest, ok := bytes.CutPrefix(data, manifestHeader)
	if !ok {
		return m, store.Damaged(path, "has a damaged header")
	}
	for len(rest) >= 8 {
		end := 8 + int64(binary.BigEndian.Uint32(rest))
		if end > int64(len(rest)) || checksum(rest[8:end]) != uint64(binary.BigEndian.Uint32(rest[4:])) {
			break
		}
		var set pb.ManifestChangeSet
		if proto.Unmarshal(rest[8:end], &set) != nil {
			break
		}
		m.apply(set.GetChanges())
		rest = rest[end:]
	}
	m.whole, m.size = len(data)-len(rest), len(data)
	return m, nil
}

func (m *manifest) apply(changes []*pb.ManifestChange) {
	for _, change := range changes {
		id := change.GetId()
		m.removed[id] = change.GetOp() == pb.ManifestChange_DELETE
		if m.removed[id] {
			delete(m.levels, id)
		} else {
			m.levels[id] = change.GetLevel()
		}
	}
}

func writeManifest(path string, levels map[uint64]uint32) error {
	var set pb.ManifestChangeSet
	for id, level := range levels {
		set.Changes = append(set.Changes, &pb.ManifestChange{Id: id, Op: pb.ManifestChange_CREATE, Level: level})
	}
	changes, err := proto.Marshal(&set)
	if err != nil {
		return err
	}
	data := binary.BigEndian.AppendUint32(bytes.Clone(manifestHeader), uint32(len(changes)))
	data = binary.BigEndian.AppendUint32(data, uint32(checksum(changes)))
	return os.WriteFile(path, append(data, changes...), 0o600)
}
