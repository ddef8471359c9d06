// Package messages is Troupe's vocabulary: ids, content, events, the requests
// that a session actor takes, and the closed sets of error codes.
//
// Everything here is plain data that survives a trip through [Marshal] and
// [Unmarshal], so it can be logged, served or sent to another node. Slices and
// maps are shared, never copied: treat a value as frozen once it is handed on.
package messages
