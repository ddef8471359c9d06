// Package session decides what a session does. It is a pure state machine, with
// no goroutine, lock, clock, randomness or I/O.
//
// [State] is the fold of a session's events, and all that survives a restart.
// A [Machine] adds what does not: the line of submissions and the jobs under
// way. Each input is one decision, whose [Outcome] the caller must carry out in
// this order: commit the events, then give the replies and start the effects.
// If the commit fails, the machine is ahead of its log and must be thrown away.
//
// This package is the kernel: turns, steps, tool calls, commands and mail. All
// else that a session can do is a feature, in a package of its own under internal.
// The kernel reaches features only through the interface in internal/feature.
//
// Every decision ends by advancing the session as far as it can go. So "the turn
// ends" and "the inbox is empty" are never seen apart, and these always hold:
//
//   - An accepted message is in the inbox or the transcript, never both, unless
//     it was removed.
//   - An idle session has an empty inbox.
//   - Each tool call gets one result. An outside tool is started at most once, unless
//     it is read-only or idempotent, and one client at most holds a call's claim.
//   - Calls start in the model's order, and no other is under way beside one that writes.
//   - Mail from one sender takes effect once, in the order sent.
//   - Any state projects to a valid [messages.ModelRequest].
package session
