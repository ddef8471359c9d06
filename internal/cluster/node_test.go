package cluster

import (
	"context"
	"net"
	"strconv"
	"strings"
	"testing"

	proto "github.com/asynkron/protoactor-go/cluster"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"troupe/actors"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
)

// emptyLogs is a store in which every session exists, and has no event.
type emptyLogs struct{ store.Store }

func (emptyLogs) Head(context.Context, messages.Key) (store.Head, error) { return store.Head{}, nil }

func newNode(t *testing.T) *Node {
	n, err := New(Config{Etcd: []string{"never dialled"}, Listen: "127.0.0.1:0", Secret: "a secret of some length"}, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(n.leave)
	n.local = actors.New(actors.Config{Store: emptyLogs{}, Registry: registry.New(nil, nil), Metrics: metrics.New(), MaxSubscribers: 1}).Local
	return n
}

// forwarder returns a node whose sessions all live on another.
func forwarder(t *testing.T) *Node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(newNode(t).remote.ServerOptions...)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	n := newNode(t)
	owner := &proto.Member{Id: "owner", Host: "127.0.0.1", Port: int32(listener.Addr().(*net.TCPAddr).Port), Kinds: []string{sessionKind}}
	n.membersChanged("self", &proto.ClusterTopology{Members: proto.Members{owner}})
	t.Cleanup(func() { n.view.Load().closePeers(nil) })
	return n
}

// relay publishes a live event for each text, and returns those that a subscriber gets.
func relay(t *testing.T, texts ...string) (heard []string) {
	n, key := forwarder(t), messages.Key{Tenant: messages.Operator, ID: messages.NewSessionID()}
	subscription, err := n.Subscribe(t.Context(), routing.SubscribeRequest{Key: key})
	require.NoError(t, err)
	defer subscription.Close()
	for _, text := range texts {
		n.Publish(key, messages.Record{JSON: []byte(text)})
	}
	ctx, cancel := context.WithTimeout(t.Context(), retryFor)
	defer cancel()
	for len(heard) < len(texts) {
		records, err := subscription.Next(ctx)
		require.NoError(t, err)
		for _, record := range records {
			heard = append(heard, string(record.JSON))
		}
	}
	return heard
}

// Each says which of a child's questions are open, so the last must come last.
func TestLiveEventsCrossNodesInOrder(t *testing.T) {
	var texts []string
	for i := range 50 {
		texts = append(texts, strconv.Itoa(i))
	}
	require.Equal(t, texts, relay(t, texts...))
}

func TestAMessageOverGRPCsDefaultLimitCrossesNodes(t *testing.T) {
	text := strconv.Quote(strings.Repeat("x", 4<<20))
	require.True(t, text == relay(t, text)[0])
}
