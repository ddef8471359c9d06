package kv

import (
	"bytes"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv/harm"
)

func TestFlattenErasesWhatTheLastLevelHadKept(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	large := make([]byte, 8<<20)
	require.NoError(t, set(db, "large", large))
	require.NoError(t, set(db, "secret", []byte("<deleted>")))
	view := db.View()
	tx := db.Begin(1)
	tx.Delete([]byte("secret"))
	require.NoError(t, db.Commit(tx))
	require.NoError(t, db.Flatten())
	require.NotEmpty(t, harm.Holders(t, dir, "<deleted>"), "a view still sees it")

	view.Release()
	require.NoError(t, db.Flatten())
	require.Empty(t, harm.Holders(t, dir, "<deleted>"))
	require.True(t, contents(t, db.View())["large"] == string(large))
}

func TestTheLogDoesNotQuoteWhatIsDropped(t *testing.T) {
	var said bytes.Buffer
	db, err := Open(t.TempDir(), zerolog.New(zerolog.SyncWriter(&said)))
	require.NoError(t, err)
	require.NoError(t, db.Drop([][]byte{[]byte("secret")}))
	require.NoError(t, db.Close())
	require.NotContains(t, said.String(), "secret")
}
