// Package actors runs sessions. Each live session, child or not, is one actor
// around a [session.Machine], found or woken through the [Directory].
//
// An actor takes one message at a time and never waits for a model, a tool or a
// sync: drivers and the store do that, and report back through its mailbox. It
// goes on deciding while a commit is under way, and the decisions that pile up
// share the next one. No reply, event or effect leaves before the events behind
// it are synced, and they leave in the order in which they were decided.
//
// Subscribers hang on the [Hub], not on the actor, so they keep no session
// awake. They get every event once and in order. One that falls behind reads
// from the store, and never slows a session down.
package actors
