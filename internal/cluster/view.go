package cluster

import (
	"context"
	"slices"
	"time"

	proto "github.com/asynkron/protoactor-go/cluster"
	"google.golang.org/grpc"

	"troupe/messages"
)

const (
	sessionKind = "session"
	// handOverGrace is how long a model call or tool may run on after its session has moved.
	handOverGrace = 8 * time.Second
)

// view is the cluster as this node sees it. It never changes.
type view struct {
	self string
	// ids are the members', sorted.
	ids  []string
	hash *proto.Rendezvous
	// peers holds a connection to each other member, by address.
	peers map[string]*grpc.ClientConn
	// current ends when another view takes this one's place.
	current context.Context
	replace context.CancelFunc
}

func newView(self string, members proto.Members, peers map[string]*grpc.ClientConn) *view {
	v := &view{self: self, hash: proto.NewRendezvous(), peers: peers}
	v.current, v.replace = context.WithCancel(context.Background())
	v.hash.UpdateMembers(members)
	for _, member := range members {
		v.ids = append(v.ids, member.Id)
	}
	slices.Sort(v.ids)
	return v
}

// owner returns the address of a session's node, or "" if there is no member.
func (v *view) owner(key messages.Key) string {
	return v.hash.GetByClusterIdentity(proto.NewClusterIdentity(key.ID, sessionKind))
}

// closePeers ends every call to the members that next does not have.
func (v *view) closePeers(next map[string]*grpc.ClientConn) {
	for address, conn := range v.peers {
		if next[address] == nil {
			_ = conn.Close()
		}
	}
}

// Owns implements [routing.Router].
func (n *Node) Owns(key messages.Key) bool {
	v := n.view.Load()
	return v.self != "" && v.owner(key) == v.self
}

// membersChanged is called for one change at a time.
func (n *Node) membersChanged(self string, topology *proto.ClusterTopology) {
	old, peers := n.view.Load(), map[string]*grpc.ClientConn{}
	for _, member := range topology.Members {
		address := member.Address()
		switch {
		case address == self || peers[address] != nil:
		case old.peers[address] != nil:
			peers[address] = old.peers[address]
		default:
			conn, err := grpc.NewClient(address, n.remote.DialOptions...)
			if err != nil {
				n.log.Error().Err(err).Str("member", address).Msg("a member's address can't be dialled")
				continue
			}
			peers[address] = conn
		}
	}
	n.view.Store(newView(self, topology.Members, peers))
	old.replace()
	old.closePeers(peers)
	n.log.Info().Int("members", len(peers)+1).Int("joined", len(topology.Joined)).Int("left", len(topology.Left)).
		Msg("the cluster's members changed")

	n.local.HandOver(handOverGrace)
	n.detachMoved()
	// A node that joins others is woken by each session's old node, when that is done with it.
	if len(topology.Left) > 0 || len(peers) == 0 {
		select {
		case n.memberLeft <- struct{}{}:
		default:
		}
	}
}
