package codec

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestTheDictionaryNeverChanges(t *testing.T) {
	require.Equal(t, "e3a183670aa1b14e8914f6eff5a193ed4275eaf4c7ceae60b8ec47510e656278", fmt.Sprintf("%x", sha256.Sum256(dictionary.Bytes())),
		"stored values would read as other text; a new dictionary needs a mark of its own")
}

func TestAnyValueExpandsToItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		// Few different bytes make repeats, also from the first byte on, and values that begin with the mark.
		value, kinds := make([]byte, random.IntN(1<<random.IntN(15))), 1<<random.IntN(9)
		for i := range value {
			value[i] = byte(random.IntN(kinds))
		}
		expanded, err := Expand(Compress(value))
		require.NoError(t, err)
		require.True(t, bytes.Equal(value, expanded))
	}
}

func TestAPackIsReadPlainOrCompressed(t *testing.T) {
	text := []byte(`{"data":{"text":"Say what changed since yesterday, and what to do next."}}`)
	events := []messages.Record{{Seq: 1, Type: "inbox/added", JSON: text}, {Seq: 2, Type: "user/message", JSON: text}}
	plain := Writer{}.Events(events)
	require.Less(t, len(Compress(plain)), len(plain)-len(text))
	for _, pack := range [][]byte{plain, Compress(plain)} {
		r := Read(pack)
		require.Equal(t, events, r.Events())
		require.NoError(t, r.Err())

		r = Read(pack[:len(pack)-1])
		r.Events()
		require.ErrorIs(t, r.Err(), ErrDamaged)
	}
}

func TestAValueThatClaimsAHugeSizeIsDamaged(t *testing.T) {
	_, err := Expand(Writer{compressedMark}.Uint(1 << 31).Text("x"))
	require.ErrorIs(t, err, ErrDamaged)
}
