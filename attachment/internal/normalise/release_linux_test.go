package normalise

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReleasingPagesTouchesNothingAroundThem(t *testing.T) {
	page := os.Getpagesize()
	for _, length := range []int{0, 1, page - 1, page, 3*page + 5} {
		for _, start := range []int{0, 1, page - 1} {
			buffer := bytes.Repeat([]byte{1}, 16*page)
			releasePages(buffer[start : start+length])
			zeros := bytes.Count(buffer[start:start+length], []byte{0})
			require.Equal(t, zeros, bytes.Count(buffer, []byte{0}))
			require.Greater(t, zeros, length-2*page)
		}
	}
}
