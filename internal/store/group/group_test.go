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
			require.True(t, queue.Add(i, size))
			synctest.Wait()
		}
		close(synced)
		queue.Close()

		require.Equal(t, []int{1, 2, 1, 1, group.MaxMembers, 2}, lengths)
		require.True(t, slices.IsSorted(order))
		require.False(t, queue.Add(0, 1))
	})
}
