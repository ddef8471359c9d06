// Package cluster lets several nodes serve one set of sessions; docs/cluster.md
// describes the whole.
//
// Proto.Actor Cluster, on etcd, says who the members are, and its rendezvous hash
// says on which of them a session lives. This package forwards requests and event
// streams to that node, as gRPC calls under mutual TLS. It does not use
// Proto.Actor's remote messages, which can be dropped silently: a call fails when
// its connection does, and that frees a caller, a reservation or a subscriber when
// a node dies.
//
// While nodes disagree about the members, a session can be live on two of them.
// The store lets only one commit, and the other stops before any effect. So the
// log stays right even when placement is wrong.
package cluster
