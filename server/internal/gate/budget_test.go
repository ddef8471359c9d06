package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTenantGetsHalfTheRoom(t *testing.T) {
	g := &Gate{config: Config{MaxUploadBytes: 3 * PhotoBytes}}
	require.NoError(t, g.SetAccounts([]Account{{Tenant: "hog", Token: "a"}, {Tenant: "other", Token: "b"}}))
	whole, hog, other := g.newBudget(1), g.accounts.ofTenant("hog").budget, g.accounts.ofTenant("other").budget
	release, err := reserve(t.Context(), PhotoBytes, hog, whole)
	require.NoError(t, err)
	defer release()
	takesPhoto := func(b Budget) bool { return b.classOf(PhotoBytes).Room.TryAcquire(PhotoBytes) }
	assert.False(t, takesPhoto(hog))
	assert.True(t, takesPhoto(other) && takesPhoto(whole))
}
