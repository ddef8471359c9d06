package openai

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"troupe/messages"
)

// retryWindow is how long after a request its SDK may still send it again: they wait ten minutes for an answer.
const retryWindow = 15 * time.Minute

// Attempt has the headers that tell a retry from a new request.
//
// With a key, a retry gets the first answer. The SDKs also retry requests that have none, and
// then say only that it is a retry. If the same request was accepted a moment ago, nothing shows
// whether that was this one's first try or another caller's. To act could repeat it, and to
// answer as if it were done could lose it or hand over someone else's session. So it is refused.
type Attempt struct {
	Key     string `header:"Idempotency-Key"`
	Retries int    `header:"X-Stainless-Retry-Count"`
}

// blind reports whether the request is a retry without a key.
func (a Attempt) blind() bool { return a.Key == "" && a.Retries > 0 }

// id is the same for each try of a request that has a key, and otherwise new.
func (a Attempt) id() string {
	if a.Key == "" {
		return fingerprint(rand.Text())
	}
	return fingerprint(a.Key)
}

// eventID is the rpcId of one of a request's input events.
func (a Attempt) eventID(index int) string { return fmt.Sprintf("openai:%s:%d", a.id(), index) }

// fingerprint is the same for equal values.
func fingerprint(values ...any) string {
	hash := sha256.New()
	_ = messages.MarshalTo(hash, values)
	return hex.EncodeToString(hash.Sum(nil)[:10])
}

func isRecent(at time.Time) bool { return time.Since(at) < retryWindow }

func mayRepeat(twinID string) error {
	return messages.Errorf(messages.RequestConflict,
		"this retry was not carried out, because it may repeat the request that made %s; send an Idempotency-Key, and retries are safe", twinID)
}

func keyReused() error {
	return messages.Errorf(messages.RequestConflict, "the Idempotency-Key was already used for a different request, or for a session that is gone; use a new one")
}

// nameKey rewords the refusal of an rpcId that was made from a key, since the caller knows only the key.
func nameKey(err error) error {
	if messages.CodeOf(err) == messages.RequestConflict {
		return keyReused()
	}
	return err
}
