package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestCookieLivesAsLongAsItsToken(t *testing.T) {
	testAccounts := []Account{{Tenant: messages.Operator, Token: "operator-token"}, {Tenant: "acme", Token: "acme-token"}}
	first := &Gate{}
	require.NoError(t, first.SetAccounts(testAccounts))
	synctest.Test(t, func(t *testing.T) {
		cookie := first.accounts.ofTenant("acme").cookie(time.Now().Add(cookieLife).Unix())
		restarted := &Gate{}
		works := func(cookie string) bool {
			_, err := restarted.accounts.byCookie(cookie)
			return err == nil
		}
		require.NoError(t, restarted.SetAccounts([]Account{{Tenant: "acme", Token: "rotated"}}))
		assert.False(t, works(cookie))
		require.NoError(t, restarted.SetAccounts(testAccounts))
		assert.True(t, works(cookie))
		for i := range cookie {
			assert.False(t, works(cookie[:i]+string(cookie[i]^1)+cookie[i+1:]), i)
		}
		time.Sleep(cookieLife)
		assert.False(t, works(cookie))

		code := restarted.NewCode()
		time.Sleep(codeLife + time.Second)
		_, err := restarted.codes.redeem(code)
		assert.Equal(t, errBadCode, err)
	})
}
