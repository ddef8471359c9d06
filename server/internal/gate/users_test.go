package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAUserIsRememberedOnlyWhileActive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &Gate{config: Config{UserRequestsPerSecond: 2, UserMaxRequests: 100}, users: activeUsers{byID: map[int64]*activeUser{}}}
		burst := func() (open []*activeUser) {
			for {
				user, err := g.beginUserRequest(&account{}, 1)
				if err != nil {
					return open
				}
				open = append(open, user)
			}
		}
		open := burst()
		require.Len(t, open, 6)
		time.Sleep(time.Second)
		open = append(open, burst()...)
		require.Len(t, open, 8)

		time.Sleep(time.Hour)
		require.Len(t, g.users.byID, 1)
		for _, user := range open {
			g.endUserRequest(user)
		}
		time.Sleep(burstTime)
		synctest.Wait()
		require.Empty(t, g.users.byID)
	})
}
