package badger

import (
	"math"
	"slices"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// A key starts with its table. Strings carry their length, so that no key is the
// start of another.
const (
	activeTable   = 'a' // tenant, slot → id
	childTable    = 'c' // parent's key, rank → id
	deletedTable  = 'd' // key → bytes that its dead contents may still take; expires
	externalTable = 'e' // tenant, external id → id
	forkTable     = 'f' // key → last seq staged
	headTable     = 'h' // key → head
	importTable   = 'i' // → nothing, while a restore is under way
	listTable     = 'l' // tenant, rank reversed → id
	counterTable  = 'n' // counter → number
	objectTable   = 'o' // attachment id → object
	purgeTable    = 'p' // ordinal → key, time of deletion
	contentTable  = 's' // key, then one of the four below
	uncitedTable  = 'u' // attachment id → nothing

	citationPart = 'c' // attachment id → count, reference
	eventPart    = 'e' // last seq → pack of events
	snapshotPart = 'n' // → snapshot
	receiptPart  = 'r' // route, rpcId → digest, answer; expires
)

func table(name byte) codec.Writer { return append(make(codec.Writer, 0, 64), name) }

func headKey(key messages.Key) []byte    { return table(headTable).Key(key) }
func deletedKey(key messages.Key) []byte { return table(deletedTable).Key(key) }
func forkKey(key messages.Key) []byte    { return table(forkTable).Key(key) }
func objectKey(id string) []byte         { return table(objectTable).Text(id) }
func uncitedKey(id string) []byte        { return table(uncitedTable).Text(id) }

func externalKey(tenant, id string) []byte { return table(externalTable).Text(tenant).Text(id) }

func slotKey(tenant string, slot uint64) []byte { return table(activeTable).Text(tenant).Fixed(slot) }

func contents(key messages.Key) codec.Writer { return table(contentTable).Key(key) }

func part(key messages.Key, name byte) codec.Writer { return append(contents(key), name) }

func citationKey(key messages.Key, id string) []byte { return part(key, citationPart).Text(id) }

func receiptKey(key store.ReceiptKey) []byte {
	return part(key.Session, receiptPart).Text(key.Route).Text(key.RPCID)
}

func listPrefix(tenant string) codec.Writer { return table(listTable).Text(tenant) }

func childPrefix(parent messages.Key) codec.Writer { return table(childTable).Key(parent) }

// rankBytes is the length of a rank: a session's time of creation and its ordinal.
const rankBytes = 16

// rankKey is a session's place among its tenant's or its parent's. The tenant's
// run backwards, since Badger reads forwards far faster.
func rankKey(h *head) []byte {
	created := uint64(h.createdAt) + math.MaxInt64 + 1
	if h.ParentID == "" {
		return listPrefix(h.Key.Tenant).Fixed(^created).Fixed(^h.ordinal)
	}
	return childPrefix(h.Key.Sibling(h.ParentID)).Fixed(created).Fixed(h.ordinal)
}

// fields returns a reader of what follows a key's table.
func fields(key []byte) *codec.Reader { return codec.Read(key[1:]) }

// successor returns where a scan of a table goes on after key.
func successor(key []byte) []byte { return append(slices.Clone(key[1:]), 0) }
