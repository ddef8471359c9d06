// Package cluster lets several nodes serve one set of sessions.
//
// Proto.Actor Cluster, on etcd, says who the members are, and its rendezvous hash
// says on which of them a session lives. A session is a virtual actor: its node
// activates it at the first request, and passivates it when it rests.
//
// Placement is only advice. While views differ, a session can be live on two
// nodes; the store lets one of them commit, and the other stops at its next try,
// before any effect. So nothing here needs to be right for the log to be.
//
// Requests and event streams are gRPC calls on the cluster's own port, under
// mutual TLS. Proto.Actor's remote messages would do, but it drops them in
// silence; a call fails when its connection does, and that is what frees a
// caller, a reservation or a subscriber when a node dies.
package cluster
