package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"troupe/internal/cluster/etcdtest"
)

func TestAWatchMissesNothingThatFollowedTheList(t *testing.T) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcdtest.New(t).Address}, DialOptions: seamlessWatch()})
	require.NoError(t, err)
	defer client.Close()
	put := func(key string) {
		_, err := client.Put(t.Context(), key, "")
		require.NoError(t, err)
	}
	put("/members/listed")
	_, err = client.Get(t.Context(), "/members/", clientv3.WithPrefix())
	require.NoError(t, err)
	put("/members/between")

	changes := client.Watch(t.Context(), "/members/", clientv3.WithPrefix())
	put("/members/later")
	require.Equal(t, "/members/between", string((<-changes).Events[0].Kv.Key))
}
