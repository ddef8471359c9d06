package badger

import (
	"crypto/sha256"
	"slices"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// A key starts with its table. Strings carry their length, so that no key is the
// start of another.
const (
	activeTable   = 'a' // tenant, slot → id, of a session that is unfinished
	childTable    = 'c' // parent's key, rank → id
	deletedTable  = 'd' // key → nothing that is read; expires
	externalTable = 'e' // tenant, external id → id
	forkTable     = 'f' // key → last seq staged, bytes staged
	headTable     = 'h' // key → head
	importTable   = 'i' // → nothing, while a restore is under way
	listTable     = 'l' // tenant, rank reversed → id
	counterTable  = 'n' // counter → number
	objectTable   = 'o' // attachment id → object
	purgeTable    = 'p' // ordinal → key, time of deletion
	contentTable  = 's' // key, then one of the four below
	uncitedTable  = 'u' // attachment id → nothing
	eraseTable    = 'x' // batch, prefix of deleted keys → nothing

	// These came with format 2. No key holds a user's name.
	agentTable     = 'A' // tenant, name, version reversed, 0 if deleted or else 1 → time, definition
	storedTable    = 'B' // tenant → bytes
	costTable      = 'C' // tenant, day → cost
	derivedTable   = 'D' // source's id, derived object's id → nothing
	floorTable     = 'F' // queue → time
	usageTable     = 'G' // tenant, day, user id, agent, model → amounts
	userListTable  = 'L' // tenant, user id, rank reversed → id
	updatedTable   = 'M' // tenant, user id or 0, rank by update reversed → id
	userNameTable  = 'N' // tenant, user id → name
	parkedTable    = 'P' // key → id
	waitTable      = 'Q' // what is waited for, time, ordinal, tenant → id
	waitCountTable = 'R' // what is waited for → number
	userTable      = 'U' // tenant, hash of name → user id
	formatTable    = 'V' // → the format whose migration is complete
	wakeTable      = 'W' // time, ordinal, tenant → id

	forgottenTable = 'X' // tenant, user id → nothing, from when the name goes until the sessions have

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

func derivedPrefix(source string) codec.Writer { return table(derivedTable).Text(source) }

func storedKey(tenant string) []byte { return table(storedTable).Text(tenant) }

func waitCountKey(key string) []byte { return table(waitCountTable).Text(key) }

func costKey(tenant string, day store.Day) []byte {
	return table(costTable).Text(tenant).Fixed(uint64(day))
}

func usagePrefix(tenant string, day store.Day, user store.UserID) codec.Writer {
	return table(usageTable).Text(tenant).Fixed(uint64(day)).Fixed(uint64(user))
}

func userKey(tenant, name string) []byte {
	hash := sha256.Sum256([]byte(name))
	return table(userTable).Text(tenant).Bytes(hash[:])
}

func userNameKey(tenant string, id store.UserID) []byte {
	return table(userNameTable).Text(tenant).Fixed(uint64(id))
}

func forgottenKey(tenant string, id store.UserID) []byte {
	return table(forgottenTable).Text(tenant).Fixed(uint64(id))
}

func agentPrefix(tenant string) codec.Writer { return table(agentTable).Text(tenant) }

func versionPrefix(tenant, name string, version int) codec.Writer {
	return agentPrefix(tenant).Text(name).Fixed(^uint64(version))
}

func childPrefix(parent messages.Key) codec.Writer { return table(childTable).Key(parent) }

// listPrefix is the start of the keys that answer a query.
func listPrefix(q store.Query) codec.Writer {
	switch {
	case q.ByUpdate:
		return table(updatedTable).Text(q.Tenant).Fixed(uint64(q.UserID))
	case q.UserID != store.NoUser:
		return table(userListTable).Text(q.Tenant).Fixed(uint64(q.UserID))
	default:
		return table(listTable).Text(q.Tenant)
	}
}

// reversed appends a rank so that the highest comes first, since Badger reads forwards far faster.
func reversed(w codec.Writer, rank store.Rank) []byte {
	return w.Fixed(^ordered(rank.Time)).Fixed(^uint64(rank.Ordinal))
}

// ordered maps signed numbers to unsigned ones in the same order.
func ordered(n int64) uint64 { return uint64(n) ^ 1<<63 }

func unordered(n uint64) int64 { return int64(n ^ 1<<63) }

// listKey is a top-level session's place in one of its tenant's lists.
func listKey(q store.Query, h *head) []byte {
	q.Tenant = h.Key.Tenant
	return reversed(listPrefix(q), q.RankOf(h.Head))
}

// rankKey is a session's place among its tenant's or its parent's, by creation.
func rankKey(h *head) []byte {
	if h.ParentID == "" {
		return listKey(store.Query{}, h)
	}
	return childPrefix(h.Key.Sibling(h.ParentID)).Fixed(ordered(codec.Micros(h.CreatedAt))).Fixed(h.Ordinal)
}

func updatedKey(h *head) []byte {
	if h.ParentID != "" {
		return nil
	}
	return listKey(store.Query{ByUpdate: true}, h)
}

func userUpdatedKey(h *head) []byte {
	if h.ParentID != "" || h.UserID == store.NoUser {
		return nil
	}
	return listKey(store.Query{ByUpdate: true, UserID: h.UserID}, h)
}

func parkedKey(h *head) []byte {
	if h.Activity != store.Parked {
		return nil
	}
	return table(parkedTable).Key(h.Key)
}

func wakeKey(h *head) []byte {
	if h.WakeAt.IsZero() {
		return nil
	}
	return wakeQueue.key(h.WakeAt, h)
}

func waitKey(h *head) []byte {
	if h.WaitsFor == "" {
		return nil
	}
	return waitQueue(h.WaitsFor).key(h.WaitingSince, h)
}

// fields returns a reader of what follows a key's table.
func fields(key []byte) *codec.Reader { return codec.Read(key[1:]) }

// successor returns where a scan goes on after key, whose prefix has so many bytes.
func successor(key []byte, prefix int) []byte { return append(slices.Clone(key[prefix:]), 0) }
