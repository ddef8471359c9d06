package store

import (
	"troupe/internal/store/codec"
	"troupe/messages"
)

// ReceiptKey scopes a caller's rpcId. The session's ID is empty for a request
// that creates one. Route and RPCID are any text of up to 256 bytes.
type ReceiptKey struct {
	Session messages.Key
	Route   string
	RPCID   string
}

// Receipt is the answer to a request that was committed. It goes with the session
// in its key, so one that is in no session must hold nothing that a person wrote.
type Receipt struct {
	Key ReceiptKey
	// Digest is a hash of the request, to tell a repeat from a conflict.
	Digest []byte
	Answer []byte
}

// CreationKey is the key for a request that forks source or, if source has no ID,
// that creates a session in its tenant. The receipt outlives both sessions.
func CreationKey(source messages.Key, rpcID string) ReceiptKey {
	return ReceiptKey{Session: source.Sibling(""), Route: "new/" + source.ID, RPCID: rpcID}
}

// CreationReceipt records only which session a request made, and the seq at which
// the caller saw it. A repeat is answered from that session's log.
func CreationReceipt(key ReceiptKey, digest []byte, id string, seq uint64) Receipt {
	return Receipt{Key: key, Digest: digest, Answer: codec.Writer{}.Text(id).Uint(seq)}
}

// Created returns what [CreationReceipt] recorded.
func (r Receipt) Created() (id string, seq uint64, err error) {
	answer := codec.Read(r.Answer)
	return answer.Text(), answer.Uint(), answer.Err()
}
