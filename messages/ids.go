package messages

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
)

// Operator is the tenant of the operator's token and of an embedding program.
const Operator = "operator"

const (
	sessionPrefix = "ses_"
	sessionChars  = 20
)

// Key names a session. No session is reachable without its tenant.
type Key struct {
	Tenant string `json:"tenant"`
	ID     string `json:"id"`
}

// Sibling names another session of the same tenant.
func (k Key) Sibling(id string) Key { return Key{Tenant: k.Tenant, ID: id} }

// NewSessionID returns a random session id.
func NewSessionID() string { return sessionID(rand.Text()) }

// ChildID names the child that parent starts at seq. It is the same on every
// replay, so a repeated start finds the child that the first one made.
func ChildID(parent string, seq uint64) string {
	sum := sha256.Sum256([]byte(ItemID(parent, "child", seq)))
	return sessionID(base32.StdEncoding.EncodeToString(sum[:]))
}

func sessionID(random string) string {
	return sessionPrefix + strings.ToLower(random[:sessionChars])
}

// The kinds of item that [ItemID] names.
const (
	MessageItem  = "msg"
	QuestionItem = "qst"
	CommandItem  = "cmd"
	TimerItem    = "tmr"
)

// ItemID names a message, question, command or timer by the event that introduced it.
func ItemID(session, kind string, seq uint64) string {
	return kind + "_" + strings.TrimPrefix(session, sessionPrefix) + "_" + strconv.FormatUint(seq, 10)
}

// CallQuestion starts a name for a question that goes by its tool call: the call's id follows.
// While the question is open, that name can be answered in place of its id.
const CallQuestion = "call:"

// ParseItemID is the reverse of [ItemID].
func ParseItemID(id, kind string) (session string, seq uint64, ok bool) {
	rest, ok := strings.CutPrefix(id, kind+"_")
	session, number, _ := strings.Cut(rest, "_")
	seq, err := strconv.ParseUint(number, 10, 64)
	return sessionPrefix + session, seq, ok && err == nil
}

// IsSessionID reports whether id has the form of a session's id.
func IsSessionID(id string) bool {
	rest, ok := strings.CutPrefix(id, sessionPrefix)
	return ok && len(rest) == sessionChars && strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

const attachmentPrefix = "sha256:"

// AttachmentID returns the id under which data is stored. Stored bytes are sound
// if and only if they still give their id.
func AttachmentID(data []byte) string {
	return fmt.Sprintf("%s%x", attachmentPrefix, sha256.Sum256(data))
}

// IsAttachmentID reports whether id has the form of an attachment's id.
func IsAttachmentID(id string) bool {
	hash, ok := strings.CutPrefix(id, attachmentPrefix)
	return ok && len(hash) == 2*sha256.Size && strings.Trim(hash, "0123456789abcdef") == ""
}
