package history

import (
	"errors"

	"troupe/actors/session"
	"troupe/messages"
)

const (
	// A log below minSnapshotGap is as quick to replay as a snapshot is to read.
	minSnapshotGap = 16 << 10
	maxSnapshot    = 24 << 20
)

// ErrSnapshotVersion is for a snapshot that another version of the fold wrote. That is no damage.
var ErrSnapshotVersion = errors.New("the snapshot is of another version")

// snapshot is the stored form of a state.
type snapshot struct {
	Version int
	State   *session.State
}

// DecodeSnapshot reads a snapshot into state, which is of no use after an error.
func DecodeSnapshot(encoded []byte, state *session.State) error {
	decoded := snapshot{State: state}
	err := messages.Unmarshal(encoded, &decoded)
	if decoded.Version != session.SnapshotVersion && (decoded.Version != 0 || err == nil) {
		return ErrSnapshotVersion
	}
	return err
}

// Snapshots decides when to take one: when the log has grown by the size of the
// last, or the inbox has shrunk by half of that. So they add a constant share to what is
// written, and waking reads about twice the state, however long the log is.
// None is taken that would spare a wake less than a third of its reading. That leaves them
// out for an agent whose log is nearly all tool results, until it is compacted.
type Snapshots struct {
	size, since int
	// inbox is how much of size is the text of waiting messages.
	inbox int
	// outdated says that the last one is of little or no use, so that the next commit replaces it.
	outdated bool
}

var compactionEnded = messages.TypeOf(&messages.CompactionEnded{})

// Logged counts an event that was added to the log.
func (s *Snapshots) Logged(record messages.Record) {
	s.since += len(record.JSON)
	s.outdated = s.outdated || record.Type == compactionEnded
}

// StateBytes is at least the size of the state as a snapshot, and seldom more than twice that.
func (s *Snapshots) StateBytes() int64 { return int64(s.size + s.since) }

// take returns nil if no snapshot is due, or if it would be too large to store.
func (s *Snapshots) take(state *session.State) ([]byte, error) {
	// Messages can be dropped with hardly a byte logged, and would count in size ever after.
	inbox := state.Inbox.TextBytes()
	grown := s.since+2*max(s.inbox-inbox, 0) >= max(s.size, minSnapshotGap)
	if !s.outdated && (!grown || 3*int64(inbox+state.Transcript.HeldBytes()) > 2*s.StateBytes()) {
		return nil, nil
	}
	encoded, err := messages.Marshal(snapshot{session.SnapshotVersion, state})
	*s = Snapshots{size: len(encoded), inbox: inbox}
	if len(encoded) > maxSnapshot {
		return nil, err
	}
	return encoded, err
}
