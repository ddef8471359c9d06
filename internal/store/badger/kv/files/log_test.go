package files

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheWrittenPartOfALogIsHeld(t *testing.T) {
	for _, written := range []int{0, logHeaderBytes, 32 << 10, 32<<10 + 1, 1 << 20, LogBytes} {
		path, log := filepath.Join(t.TempDir(), "1"+LogExt), make([]byte, LogBytes)
		if written > 0 {
			log[written-1] = 1
		}
		require.NoError(t, os.WriteFile(path, log, 0o600))
		data, size, err := readWritten(path)
		require.NoError(t, err)
		require.EqualValues(t, LogBytes, size)
		require.True(t, bytes.HasPrefix(log, data))
		require.GreaterOrEqual(t, len(data), min(written+sectorBytes, LogBytes))
		require.Less(t, len(data), written+64<<10)
	}
}
