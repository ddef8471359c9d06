package fair

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const flood, quiet, third = "flood", "quiet", "third"

// join makes so many claims, and returns those that hold a place at once.
func join(p *Places, tenant string, count int) (holding []*Claim) {
	for range count {
		if c := p.Join(tenant, true, func(*Claim) {}); c.holds {
			holding = append(holding, c)
		}
	}
	return holding
}

func TestOneAloneGetsMostPlacesAndLeavesSome(t *testing.T) {
	for limit, want := range map[int]int{1: 1, 4: 4, 8: 7, 16: 15, 64: 61, 1024: 964} {
		p := NewPlaces(limit)
		require.Len(t, join(p, flood, 2000), want, "of %d", limit)
		require.Len(t, join(p, quiet, 1), min(limit-want, 1), "of %d", limit)
	}
	p := NewPlaces(1024)
	join(p, flood, 2000)
	require.Len(t, join(p, quiet, 2000), 57)
	require.Len(t, join(p, third, 1), 1)
}

func TestFreePlacesEvenTheSharesOut(t *testing.T) {
	p := NewPlaces(100)
	first := join(p, flood, 1000)
	join(p, quiet, 1000)
	for _, c := range first {
		c.Leave()
	}
	require.InDelta(t, p.held[flood], p.held[quiet], 1)
	require.Greater(t, p.used, int64(94))
}

func TestAFullLineTurnsClaimsAwayAndServesKeepersFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPlaces(1)
		holder := p.Enter(t.Context(), flood, false)
		require.NotNil(t, p.Join(flood, false, func(*Claim) {}))
		require.Nil(t, p.Enter(t.Context(), flood, false))
		kept := make(chan func(), 1)
		go func() { kept <- p.KeepRoom(t.Context(), flood) }()
		synctest.Wait()
		require.Empty(t, kept)

		holder.Leave()
		release := <-kept
		require.Nil(t, p.Enter(t.Context(), flood, false))
		require.NotNil(t, p.Join(quiet, false, func(*Claim) {}), "each tenant has its own line")
		release()
		require.NotNil(t, p.Join(flood, false, func(*Claim) {}))
	})
}

func TestPlacesAreNeverExceededLostOrLeftIdle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := NewPlaces(rapid.IntRange(1, 20).Draw(t, "limit"))
		var claims []*Claim
		for range 100 {
			if len(claims) > 0 && rapid.IntRange(0, 2).Draw(t, "leave") == 0 {
				rapid.SampledFrom(claims).Draw(t, "claim").Leave()
			} else {
				tenant := rapid.SampledFrom([]string{flood, quiet, third}).Draw(t, "tenant")
				claims = append(claims, p.Join(tenant, true, func(*Claim) {}))
			}
			require.LessOrEqual(t, p.used, p.limit)
			require.Nil(t, p.next())
			require.True(t, p.used > 0 || len(p.waiting) == 0)
		}
		for _, c := range claims {
			c.Leave()
		}
		require.Zero(t, int(p.used)+len(p.held)+len(p.lines)+len(p.waiting))
	})
}

func TestLargeAnswersLeaveMemoryForOthersAndForSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mib = 1 << 20
		m := NewMemory(128 * mib)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		granted := make(chan *Share, 100)
		ask := func(tenant string, bytes int64) int {
			go func() {
				if share := m.Share(tenant); Expect(WithShare(ctx, share), bytes) == nil {
					granted <- share
				}
			}()
			synctest.Wait()
			return len(granted)
		}
		for range 50 {
			ask(flood, 16*mib)
		}
		require.Len(t, granted, 3)
		require.Equal(t, 4, ask(flood, mib))
		require.Equal(t, 5, ask(quiet, 500*mib), "one that holds nothing never waits")
		require.Equal(t, 5, ask(flood, mib))
		require.Equal(t, 6, ask(flood, SmallBytes))
		for range 54 {
			(<-granted).Hold(0)
		}
		require.Zero(t, int(m.used)+len(m.held))
	})
}
