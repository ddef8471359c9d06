package decode

import (
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADecoderOutlivesTheThreadOfItsFirstCaller(t *testing.T) {
	p, first, thread := newPool(t), 0, os.Getpid()
	// A goroutine that ends while it is locked ends its thread, unless that is the main one.
	for thread == os.Getpid() {
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread()
			if thread = syscall.Gettid(); thread != os.Getpid() {
				first, _ = order(t.Context(), p, "")
			}
		}()
		<-done
	}
	ends(t, thread)
	second, err := order(t.Context(), p, "")
	require.NoError(t, err)
	assert.Equal(t, first, second)
}
