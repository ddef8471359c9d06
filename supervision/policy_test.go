package supervision

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe/actors"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
)

var (
	key     = messages.Key{Tenant: messages.Operator, ID: messages.NewSessionID()}
	errDisk = errors.New("input/output error")
)

func TestHoldsDoubleToACapAndAreForgiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPolicy(metrics.New(), zerolog.Nop(), nil)
		crash := &actors.Crash{Key: key, Err: errDisk}
		require.Zero(t, p.note(crash))
		require.Nil(t, p.Hold(key))
		for _, ms := range []time.Duration{100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000} {
			require.Equal(t, ms*time.Millisecond, p.note(crash))
			require.Nil(t, p.Hold(key.Sibling("another")))
			time.Sleep(ms*time.Millisecond - time.Nanosecond)
			require.NotNil(t, p.Hold(key))
			time.Sleep(time.Nanosecond)
			require.Nil(t, p.Hold(key))
		}
		for range 100 {
			require.Equal(t, maxHold, p.note(crash))
		}

		time.Sleep(maxHold + forgiveAfter)
		synctest.Wait()
		require.Zero(t, p.note(crash))
	})
}

func TestOnlyASessionsOwnFaultsSetItAside(t *testing.T) {
	for err, own := range map[error]bool{nil: true, store.ErrInvalid: true, store.ErrFull: false, store.ErrFenced: false, errDisk: false} {
		synctest.Test(t, func(t *testing.T) {
			p := newPolicy(metrics.New(), zerolog.Nop(), nil)
			for range maxFaults {
				require.Empty(t, p.setAsideReason(key))
				p.note(&actors.Crash{Key: key, Err: err})
			}
			require.Equal(t, own, p.setAsideReason(key) != "", err)
			require.Equal(t, own, testutil.ToFloat64(p.metrics.SessionsAside) == 1, err)

			time.Sleep(asideFor + forgiveAfter)
			synctest.Wait()
			require.Nil(t, p.Hold(key))
			require.Zero(t, testutil.ToFloat64(p.metrics.SessionsAside))
		})
	}
}
