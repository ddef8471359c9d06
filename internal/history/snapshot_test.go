package history

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/internal/store/storetest"
	"troupe/messages"
)

// snapshotted is a conversation that commits after each event.
type snapshotted struct {
	state     session.State
	snapshots Snapshots
	// read is what a wake would read: the last snapshot, and the log since.
	taken, read int
}

func (s *snapshotted) commit(t *testing.T, data messages.Payload) {
	s.state.Seq++
	event := messages.NewEvent(s.state.Seq, Now(), data)
	record, err := event.Record()
	require.NoError(t, err)
	s.state.Transcript.Apply(event)
	s.snapshots.Logged(record)
	s.read += len(record.JSON)
	encoded, err := s.snapshots.take(&s.state)
	require.NoError(t, err)
	if encoded != nil {
		s.taken, s.read = s.taken+1, len(encoded)
	}
	whole, err := messages.Marshal(&s.state)
	require.NoError(t, err)
	require.LessOrEqual(t, s.read, max(2*len(whole), len(whole)+minSnapshotGap)+100, "a wake at event %d reads too much", s.state.Seq)
}

func prose(bytes int) []messages.Block {
	return []messages.Block{messages.Text(strings.Repeat("a", bytes))}
}

func TestNoSnapshotRepeatsALogThatIsNearlyAllText(t *testing.T) {
	var s snapshotted
	for range 40 {
		s.commit(t, &messages.AssistantMessage{Content: prose(8000)})
	}
	require.Zero(t, s.taken)

	s.commit(t, &messages.CompactionEnded{Summary: "All of it.", Through: s.state.Seq - 2})
	require.Equal(t, 1, s.taken)
}

func TestSnapshotsFollowALogThatOutgrowsItsState(t *testing.T) {
	var s snapshotted
	for range 100 {
		s.commit(t, &messages.InboxAdded{Content: prose(2000)})
		s.commit(t, &messages.UserMessage{Source: messages.FromUser, Content: prose(2000)})
	}
	require.Positive(t, s.taken)
	require.Less(t, s.taken, 10, "each waits for the log to grow by the size of the last")
}

// withSnapshot answers every read of a snapshot alike.
type withSnapshot struct {
	store.Store
	encoded []byte
	err     error
}

func (s withSnapshot) Snapshot(context.Context, messages.Key) ([]byte, error) {
	return s.encoded, s.err
}

func TestASnapshotThatCannotBeUsedIsReplaced(t *testing.T) {
	db, root := openStore(t), storetest.Root("root")
	root.Events = nil
	require.NoError(t, addIdle(t, db, root, messages.Session{}))
	for name, from := range map[string]withSnapshot{
		"none":          {Store: db},
		"damaged":       {Store: db, err: store.ErrDamaged},
		"an older kind": {Store: db, encoded: []byte(`{"Version":1}`)},
	} {
		fold, _, err := Load(t.Context(), from, root.Key)
		require.NoError(t, err, name)
		encoded, err := fold.Snapshots.take(&fold.State)
		require.NoError(t, err, name)
		require.Equal(t, name != "none", encoded != nil, name)
	}
}
