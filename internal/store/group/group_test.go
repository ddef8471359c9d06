package group_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"troupe/internal/store/group"
)

func TestGroupsAreCappedAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lengths, order []int
		synced := make(chan struct{})
		queue := group.Start(func(members []int) {
			lengths, order = append(lengths, len(members)), append(order, members...)
			<-synced
		})
		sizes := slices.Concat(
			[]int{1, group.MaxBytes / 2, group.MaxBytes / 2, 1, 2 * group.MaxBytes},
			slices.Repeat([]int{1}, group.MaxMembers+2))
		for i, size := range sizes {
			require.True(t, queue.Add("a", i, size))
			synctest.Wait()
		}
		close(synced)
		queue.Close()

		require.Equal(t, []int{1, 2, 1, 1, group.MaxMembers, 2}, lengths)
		require.True(t, slices.IsSorted(order))
		require.False(t, queue.Add("a", 0, 1))
	})
}

func TestTenantsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var groups [][]string
		synced := make(chan struct{})
		queue := group.Start(func(members []string) {
			groups = append(groups, slices.Clone(members))
			<-synced
		})
		for _, name := range []string{"large 1", "large 2", "large 3"} {
			queue.Add("flood", name, 4*group.MaxBytes)
			synctest.Wait()
		}
		// A small write arrives during each sync. It waits for one large write at most, and starves none.
		for _, name := range []string{"small 1", "small 2", "small 3", "small 4"} {
			synced <- struct{}{}
			synctest.Wait()
			queue.Add("quiet", name, 1)
		}
		close(synced)
		queue.Close()

		require.Equal(t, [][]string{{"large 1"}, {"large 2"}, {"small 1"}, {"large 3"}, {"small 2", "small 3"}, {"small 4"}}, groups)
	})
}
