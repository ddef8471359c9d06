package badger

import (
	"testing"

	"go.uber.org/goleak"

	"troupe/internal/store"
	"troupe/internal/store/storetest"
	"troupe/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func in(dir string) storetest.Place {
	return func(testing.TB) storetest.Opener {
		return func(m *metrics.Metrics) (store.Store, error) { return Open(Config{Dir: dir, Metrics: m}) }
	}
}

func newFolder(t testing.TB) storetest.Opener { return in(t.TempDir())(t) }

func TestContract(t *testing.T) { storetest.Run(t, newFolder) }

func BenchmarkTurn(b *testing.B) { storetest.Turns(b, newFolder) }
