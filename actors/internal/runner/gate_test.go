package runner

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestAFreePlaceGoesToTheTenantThatHoldsTheFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &gates{limit: 2}
		ctx, cancel := context.WithCancel(t.Context())
		type entrant struct {
			tenant string
			leave  func()
		}
		entered := make(chan entrant, 100)
		arrive := func(model, tenant string) {
			go func() {
				if leave, ok := g.enter(ctx, model, tenant); ok {
					entered <- entrant{tenant, leave}
				}
			}()
			synctest.Wait()
		}
		for range 10 {
			arrive("m", "flood")
		}
		arrive("m", "quiet")
		require.Len(t, entered, 2)

		(<-entered).leave()
		synctest.Wait()
		second, third := <-entered, <-entered
		require.Equal(t, "quiet", third.tenant)
		arrive("other", "flood")
		require.Len(t, entered, 1, "each model has its own places")

		cancel()
		synctest.Wait()
		second.leave()
		third.leave()
		require.Zero(t, g.byModel["m"].inside)
		require.Empty(t, g.byModel["m"].waiting)
	})
}
