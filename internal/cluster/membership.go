package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/cluster/clusterproviders/etcd"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"troupe/internal/retry"
	"troupe/internal/store"
)

const (
	etcdRoot    = "/troupe"
	etcdTimeout = 3 * time.Second
	checkEvery  = time.Second
	// maxStaleChecks is how long the provider's view may differ from etcd's.
	maxStaleChecks = 10
)

var (
	errEvicted = errors.New("this node was evicted from the cluster, because it did not renew its lease in etcd in time; start it again to rejoin")
	errStale   = errors.New("this node has lost track of the cluster's members; start it again to rejoin")
)

// membership is Proto.Actor's etcd provider, and a second client that checks on it.
type membership struct {
	provider *etcd.Provider
	client   *clientv3.Client
	prefix   string
}

// registration is a member's key in etcd.
type registration struct {
	address string
	// created changes if the key lapses and is put back.
	created int64
}

// connect reaches etcd, and checks that this node and the members can trust each other.
func connect(life context.Context, config Config, trust *tls.Config) (*membership, error) {
	client := clientv3.Config{
		Context: life, Endpoints: config.Etcd, TLS: config.EtcdTLS, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{quickReconnect, grpc.WithNoProxy()},
	}
	// The provider reads by a bare prefix, so the name is closed off with a slash.
	// A node of an earlier format can't write, so it must not be a member and own sessions.
	root := fmt.Sprintf("%s/%s/format-%d", etcdRoot, config.Name, store.Format)
	m := &membership{prefix: root + "/" + config.Name + "/"}
	var (
		members map[string]registration
		err     error
	)
	m.client, err = clientv3.New(client)
	if err == nil {
		context.AfterFunc(life, func() { _ = m.client.Close() })
		members, err = m.registered(life)
	}
	if err != nil {
		return nil, fmt.Errorf("reaching etcd at %s: %w", strings.Join(config.Etcd, ", "), err)
	}
	for _, member := range members {
		if err := checkPeer(life, trust, member.address); err != nil {
			return nil, err
		}
	}
	client.DialOptions = append(client.DialOptions, seamlessWatch()...)
	m.provider, err = etcd.NewWithConfig(root, client)
	return m, err
}

// registered returns the members that etcd has, by id.
func (m *membership) registered(ctx context.Context) (map[string]registration, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := m.client.Get(ctx, m.prefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	members := map[string]registration{}
	for _, pair := range response.Kvs {
		node, err := etcd.NewNodeFromBytes(pair.Value)
		if err != nil {
			return nil, err
		}
		members[node.ID] = registration{node.MemberStatus().Address(), pair.CreateRevision}
	}
	return members, nil
}

// resign does not wait long for an etcd that is down: the lease will lapse.
func (m *membership) resign() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = m.provider.Shutdown(true)
	}()
	select {
	case <-done:
	case <-time.After(etcdTimeout):
	}
}

// watchMembership detects two faults that the provider does not report. A member whose lease
// has lapsed registers again and carries on, though the others have blocked it
// for good; and a watch that falls behind etcd's compaction misses changes.
func (n *Node) watchMembership(self string) {
	var (
		created   int64
		stale     int
		reachable = true
	)
	for ; n.life.Err() == nil; retry.Sleep(n.life, checkEvery) {
		members, err := n.membership.registered(n.life)
		if reachable && err != nil && n.life.Err() == nil {
			n.log.Warn().Err(err).Msg("etcd can't be reached; sessions stay where they are until it is back")
		}
		reachable = err == nil
		if !reachable {
			continue
		}
		if created == 0 {
			created = members[self].created
		}
		stale++
		if slices.Equal(slices.Sorted(maps.Keys(members)), n.view.Load().ids) {
			stale = 0
		}
		switch {
		case created == 0 || members[self].created != created:
			n.evicted <- errEvicted
			return
		case stale >= maxStaleChecks:
			n.evicted <- errStale
			return
		}
	}
}
