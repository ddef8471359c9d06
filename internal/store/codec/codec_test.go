package codec_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/store/codec"
	"troupe/messages"
)

func TestEveryCutIsNoticed(t *testing.T) {
	ref := messages.Ref{AttachmentID: "id", Bytes: 1 << 20, OriginalDimensions: &messages.Dimensions{Width: 300, Height: 200}}
	ref.Characters, ref.Pages, ref.Derived = 9000, 3, &messages.Derived{Index: "index", Bytes: 500}
	data := codec.Writer{}.Ref(ref).Fixed(7)
	for size := range len(data) + 1 {
		r := codec.Read(data[:size])
		got, fixed := r.Ref(), r.Fixed()
		if size < len(data) {
			require.ErrorIs(t, r.Err(), codec.ErrDamaged)
			continue
		}
		require.NoError(t, r.Err())
		require.Equal(t, ref, got)
		require.EqualValues(t, 7, fixed)
	}
}

func TestAPageRefusesAGap(t *testing.T) {
	page := codec.Page{Through: 9, MaxBytes: 100}
	require.NoError(t, page.Add(codec.Writer{}.Events([]messages.Record{{Seq: 1}})))
	require.ErrorContains(t, page.Add(codec.Writer{}.Events([]messages.Record{{Seq: 3}})), "event 2 is missing")
}
