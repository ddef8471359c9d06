package attachment

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/internal/store/badger"
	"troupe/messages"
)

// storedAfter lets the fake clock run, and reports whether an object is still there.
func storedAfter(t *testing.T, wait time.Duration, s *Service, id string) bool {
	time.Sleep(wait)
	synctest.Wait()
	_, err := s.config.Objects.Object(t.Context(), id)
	return err == nil
}

func TestAnUncitedObjectGoesInTheSecondPeriod(t *testing.T) {
	for _, phase := range []time.Duration{0, time.Second, 29 * time.Minute, 59 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			s := start(t, Config{})
			time.Sleep(phase)
			ctx, cancel := context.WithCancel(t.Context())
			require.NoError(t, <-saving(ctx, s))
			cancel()
			id := messages.AttachmentID(imagetest.SmallPNG(0))
			assert.True(t, storedAfter(t, time.Hour, s, id))
			assert.False(t, storedAfter(t, time.Hour, s, id))
			assert.EqualValues(t, 1, testutil.ToFloat64(s.config.Metrics.Collected))
		})
	}
}

func TestUncitedObjectsGoEarlyWhenRoomIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var free atomic.Int64
		free.Store(1 << 30)
		s := start(t, Config{Free: free.Load})
		save := func(ctx context.Context, n int) string {
			_, err := s.AdmitPromptContent(ctx, []messages.Part{messages.Upload{Bytes: imagetest.SmallPNG(n)}.Part()})
			require.NoError(t, err)
			return messages.AttachmentID(imagetest.SmallPNG(n))
		}
		ctx, refuse := context.WithCancel(t.Context())
		refused := save(ctx, 0)
		refuse()
		pinned := save(t.Context(), 1)
		assert.True(t, storedAfter(t, time.Second, s, refused))

		free.Store(100)
		latest := save(t.Context(), 2)
		assert.False(t, storedAfter(t, time.Second, s, refused))
		assert.True(t, storedAfter(t, 0, s, pinned))
		assert.True(t, storedAfter(t, 0, s, latest))
	})
}

func TestAnObjectIsPinnedUntilItsLastCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, id := start(t, Config{}), messages.AttachmentID(imagetest.SmallPNG(0))
		var leave []context.CancelFunc
		for range 2 {
			ctx, cancel := context.WithCancel(t.Context())
			require.NoError(t, <-saving(ctx, s))
			leave = append(leave, cancel)
		}
		for _, cancel := range leave {
			assert.True(t, storedAfter(t, 24*time.Hour, s, id))
			cancel()
		}
		assert.False(t, storedAfter(t, time.Hour, s, id))
	})
}

func TestAFailedBatchIsCollectedThoughAPassFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects, began := newObjects(), time.Now()
		objects.before = func(_ context.Context, method string) error {
			if method == "PutObject" && len(objects.written()) == 1 || method == "Collect" && time.Since(began) < 2*time.Hour {
				return errors.New("input/output error")
			}
			return nil
		}
		s := start(t, Config{Objects: objects})
		_, err := s.SaveImages(t.Context(), smallFiles(2))
		require.Error(t, err)
		assert.False(t, storedAfter(t, 3*time.Hour, s, objects.written()[0]))
	})
}

func TestCollectionRunsAtStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects := newObjects()
		require.NoError(t, objects.PutObject(t.Context(), "left", []byte("over")))
		time.Sleep(2 * time.Hour)
		assert.False(t, storedAfter(t, 0, start(t, Config{Objects: objects}), "left"))
	})
}

func TestASlowCollectionHoldsUpNoCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, <-saving(t.Context(), start(t, Config{Objects: stuck("Collect")})))
	})
}

func TestCollectionNeverTakesWhatACallerHolds(t *testing.T) {
	objects, err := badger.Open(badger.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, objects.Close()) })
	s := start(t, Config{Objects: objects, CollectAfter: time.Microsecond})
	files := smallFiles(3)
	use := func(file File) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		refs, err := s.SaveImage(ctx, file)
		for i := 0; err == nil && i < 20; i++ {
			_, err = s.ReadImage(ctx, refs[0])
		}
		assert.NoError(t, err, messages.ReasonOf(err))
	}
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := 0; (i < 30 || testutil.ToFloat64(s.config.Metrics.Collected) < 10) && !t.Failed(); i++ {
				use(files[(caller+i)%len(files)])
			}
		})
	}
	callers.Wait()
}
