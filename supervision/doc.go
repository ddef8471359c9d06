// Package supervision keeps sessions running: it builds the actor tree, restarts
// sessions that crash, resumes unfinished work at start, deletes sessions that
// have expired, and drains at shutdown. Programs use it through package troupe.
//
// A crash costs one session one restart from its log, and touches no other. A
// session that crashes again soon is held for a growing time, in which it refuses
// requests at once. One that keeps panicking, or deciding what can't be stored, is
// set aside for an hour; it can still be read and deleted, since neither needs its actor.
package supervision
