// Package actors runs sessions. Each live session, child or not, is one actor
// around a [session.Machine]. Programs use it through package troupe.
//
// An actor takes one message at a time and never waits for a model, a tool or a
// sync. It starts a driver, which is a goroutine that calls the runner, and the
// result comes back through its mailbox. It goes on deciding while a commit is
// under way, and the decisions that pile up share the next one. No reply, event or
// effect leaves before the events behind it are synced, and they leave in the
// order in which they were decided.
package actors
