// Package bench puts a host under load and measures it.
//
// The host is a process of its own, and only that process's CPU and memory are
// counted: the load and the mock [Model] run in the caller's. All traffic stays
// on loopback. A turn counts once its subscriber has seen it complete, and any
// other outcome fails the run.
package bench
