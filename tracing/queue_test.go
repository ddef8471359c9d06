package tracing

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

func TestTheFilesStayWithinTheirBoundThroughARestart(t *testing.T) {
	dir, span := t.TempDir(), &tracepb.Span{Name: strings.Repeat("x", maxQueued/10)}
	for _, dropped := range []int64{1, 10} {
		q, err := openQueue(dir)
		require.NoError(t, err)
		for range 10 {
			q.add(span)
		}
		q.close()
		require.Equal(t, dropped, q.dropped.Load())
		entries, err := os.ReadDir(q.dir)
		require.NoError(t, err)
		require.Len(t, entries, 9+1, "the batches and the lock")
	}
}
