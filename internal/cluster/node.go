package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	proto "github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/cluster/identitylookup/disthash"
	"github.com/asynkron/protoactor-go/remote"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"troupe/actors"
	"troupe/internal/routing"
)

// Config says how a node finds and trusts the others.
type Config struct {
	// Name tells clusters on one etcd apart. It defaults to "troupe".
	Name string
	// Etcd lists its endpoints, and EtcdTLS is for those that use TLS.
	Etcd    []string
	EtcdTLS *tls.Config
	// Listen is the address for other nodes. Advertise is how they reach it, if
	// that differs.
	Listen    string
	Advertise string
	// Nodes trust each other by one Secret, or by TLS with their own certificate
	// and, as RootCAs, the authority that signs those of nodes and no others.
	Secret string
	TLS    *tls.Config
}

const (
	// maxMessage is above the largest event, page of events or inbox, in JSON.
	maxMessage = 512 << 20
	// Both ends ping, so that a call to a node that is cut off but still a member ends too.
	pingEvery = 10 * time.Second
)

// quickReconnect matters most for etcd: once it is back, a member has only the
// three seconds of its lease to renew it.
var quickReconnect = grpc.WithConnectParams(grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
	MinConnectTimeout: 5 * time.Second,
})

// Node is one member of a cluster. It routes requests to the node that has their session.
type Node struct {
	config Config
	log    zerolog.Logger
	trust  *tls.Config
	remote *remote.Config

	// life ends when the node leaves.
	life  context.Context
	leave context.CancelFunc

	local      routing.Local
	cluster    *proto.Cluster
	membership *membership
	view       atomic.Pointer[view]
	memberLeft chan struct{}
	evicted    chan error

	// reservations holds, by ticket, the function that ends the call which keeps one.
	reservations sync.Map
	// upstreams holds each subscription's *upstream, to be detached if its session moves.
	upstreams sync.Map
	// publishing holds, by session, a channel that closes when its last live event has
	// been sent on. The next waits for that, so as not to overtake it.
	publishing sync.Map
}

// New checks a config. The node is no member until [Node.Join].
func New(config Config, log zerolog.Logger) (*Node, error) {
	config.Name = cmp.Or(config.Name, "troupe")
	if len(config.Etcd) == 0 {
		return nil, errors.New("a cluster needs the endpoints of etcd")
	}
	trust, err := config.trust()
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, log: log, trust: trust, memberLeft: make(chan struct{}, 1), evicted: make(chan error, 1)}
	n.remote, err = n.remoteConfig()
	if err != nil {
		return nil, err
	}
	n.life, n.leave = context.WithCancel(context.Background())
	n.view.Store(newView("", nil, nil))
	return n, nil
}

func (n *Node) remoteConfig() (*remote.Config, error) {
	host, portText, _ := net.SplitHostPort(n.config.Listen)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("the cluster's listen address %q is not HOST:PORT", n.config.Listen)
	}
	if n.config.Advertise == "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return nil, fmt.Errorf("other nodes can't dial %q; listen on this node's own address, or advertise it", n.config.Listen)
	}
	// Proto.Actor joins host and port with a bare colon.
	config := remote.Configure(n.config.Listen[:len(n.config.Listen)-len(portText)-1], int(port))
	config.AdvertisedHost, config.MaxRetryCount = n.config.Advertise, 1
	config.ServerOptions = []grpc.ServerOption{
		grpc.Creds(credentials.NewTLS(n.trust)),
		grpc.UnknownServiceHandler(n.serve),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingEvery, Timeout: pingEvery}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingEvery / 2}),
	}
	config.DialOptions = []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(n.trust)),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery, Timeout: pingEvery}),
		quickReconnect,
	}
	return config, nil
}

// Join implements [routing.Cluster].
func (n *Node) Join(local routing.Local) (err error) {
	defer func() {
		// Proto.Actor panics where it can't listen or register.
		if reason := recover(); reason != nil {
			err = fmt.Errorf("joining the cluster: %v", reason)
		}
		if err != nil {
			n.leave()
		}
	}()
	n.local = local
	n.membership, err = connect(n.life, n.config, n.trust)
	if err != nil {
		return err
	}
	// Its own logs are about gossip and endpoints, which a departure makes noisy.
	quiet := zerolog.Nop()
	if n.log.GetLevel() <= zerolog.DebugLevel {
		quiet = n.log
	}
	system := actors.NewSystem(quiet)
	system.EventStream.Subscribe(func(event any) {
		if topology, ok := event.(*proto.ClusterTopology); ok {
			n.membersChanged(system.Address(), topology)
		}
	})
	config := proto.Configure(n.config.Name, n.membership.provider, disthash.New(), n.remote,
		// Package actors activates sessions; the kind tells the hash who can host them.
		proto.WithKinds(proto.NewKind(sessionKind, actor.PropsFromFunc(func(actor.Context) {}))),
		// Only etcd evicts. A member that gossip blocked would never be told.
		proto.WithHeartbeatExpiration(100*365*24*time.Hour))
	config.GossipInterval = 2 * time.Second
	n.cluster = proto.New(system, config)
	n.cluster.StartMember()
	n.log.Info().Str("address", system.Address()).Str("cluster", n.config.Name).Msg("joined the cluster")
	go n.watchMembership(n.config.Name + "@" + system.ID)
	return nil
}

// MemberLeft implements [routing.Cluster].
func (n *Node) MemberLeft() <-chan struct{} { return n.memberLeft }

// Evicted implements [routing.Cluster].
func (n *Node) Evicted() <-chan error { return n.evicted }

// Leave implements [routing.Cluster].
func (n *Node) Leave() {
	n.membership.resign()
	n.leave()
	// A graceful shutdown would sleep, and can send on a closed channel.
	n.cluster.Shutdown(false)
	n.view.Load().closePeers(nil)
}
