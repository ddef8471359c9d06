package attachment

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"troupe/attachment/imagetest"
	"troupe/messages"
)

// crowd offers twenty jobs that last until ctx ends, and returns how many start.
func crowd(ctx context.Context, p *pool, memory int64) *atomic.Int64 {
	started := new(atomic.Int64)
	for range 20 {
		go func() {
			_ = p.run(ctx, memory, func() error {
				started.Add(1)
				<-ctx.Done()
				return nil
			})
		}()
	}
	synctest.Wait()
	return started
}

func TestPoolBounds(t *testing.T) {
	for name, c := range map[string]struct {
		cpus         int
		memory, want int64
	}{
		"one CPU":           {1, lightMemory + 1, 1},
		"half of the CPUs":  {8, lightMemory + 1, 4},
		"memory":            {64, poolMemory / 3, 3},
		"more than it has":  {64, 2 * poolMemory, 1},
		"light, and so few": {8, lightMemory, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				started := crowd(ctx, newPool(c.cpus), c.memory)
				assert.Equal(t, c.want, started.Load())
				cancel()
				synctest.Wait()
				assert.Equal(t, c.want, started.Load(), "a job whose caller has left does not start")
			})
		})
	}
}

func TestAFullPoolHoldsUpNoTextIconOrRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, Config{})
		crowd(t.Context(), s.pool, poolMemory)
		_, err := s.AdmitPromptContent(t.Context(), []messages.Part{{Type: messages.BlockText, Text: "hello"}})
		assert.NoError(t, err)
		assert.NoError(t, <-saving(t.Context(), s))
		err = s.ValidateImage(t.Context(), File{Data: imagetest.Claim900MP()})
		assert.Equal(t, messages.ImageTooManyPixels, messages.ReasonOf(err))
	})
}
