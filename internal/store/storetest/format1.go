package storetest

import (
	"fmt"
	"iter"
	"time"

	"troupe/internal/store"
	"troupe/messages"
)

// OldCrowd yields what format 1 exported of sessions with one turn each. Every tenth is parked.
func OldCrowd(sessions int) iter.Seq[store.Item] {
	return func(yield func(store.Item) bool) {
		for n := range sessions {
			session, log := oldSession(crowdID(n), n,
				created(n), oldEvent("user/message", n, `{"content":[{"type":"text","text":"What is the time?"}]}`),
				oldEvent("turn/start", n, `{"turn":1}`), replied(n), oldEvent("turn/end", n, `{"turn":1,"reason":"completed"}`))
			if n%10 == 0 {
				session.Activity = store.Parked
			}
			if !yield(session) || !yield(log) {
				return
			}
		}
	}
}

// HoldsOldCrowd checks that a store has migrated each session of [OldCrowd] exactly once.
func (f *Fixture) HoldsOldCrowd(sessions int) {
	ctx := f.T.Context()
	var (
		size int64
		used store.Amounts
	)
	for item := range OldCrowd(sessions) {
		if log, ok := item.(store.Events); ok {
			size += store.EventBytes(log.Records)
		}
	}
	f.Equal(size, f.Stored(Tenant))
	for _, entry := range f.Ledger() {
		used = used.Plus(entry.Amounts)
	}
	f.Equal(store.Amounts{Input: 10 * int64(sessions), Output: int64(sessions)}, used)
	f.Len(drain(f, f.Active(ctx, Tenant)), sessions/10)
	for q := (store.Query{Tenant: Tenant, ByUpdate: true, Limit: 1000}); sessions > 0; {
		heads, next, err := f.List(ctx, q)
		f.NoError(err)
		f.NotEmpty(heads)
		for _, head := range heads {
			sessions--
			f.Equal(crowdID(sessions), head.Key.ID)
		}
		f.Equal(heads[0].Bytes, store.EventBytes(f.LogOf(heads[0].Key.ID)))
		q.Cursor = next
	}
}

func oldSession(id string, n int, log ...messages.Record) (store.Session, store.Events) {
	for i := range log {
		log[i].Seq = uint64(i + 1)
	}
	summary := fmt.Appendf(nil, `{"id":%q,"title":"What is the time?","updatedAt":%q}`, id, At(n).Format(time.RFC3339))
	head := store.Head{Key: Key(id), Epoch: 1, Seq: uint64(len(log)), Summary: summary, CreatedAt: At(0), Ordinal: uint64(n + 1)}
	return store.Session{Head: head}, store.Events{Key: head.Key, Records: log}
}

func oldEvent(kind string, n int, data string) messages.Record {
	return messages.Record{Type: kind, JSON: fmt.Appendf(nil, `{"time":%q,"type":%q,"data":%s}`, At(n).Format(time.RFC3339), kind, data)}
}

func created(n int) messages.Record { return oldEvent("session/created", n, `{"model":"main"}`) }

func replied(n int) messages.Record {
	return oldEvent("assistant/message", n, `{"model":"main","content":[{"type":"text","text":"Noon."}],"usage":{"inputTokens":10,"outputTokens":1}}`)
}

// OldItems is an export of format 1 with a source, its fork, and a deleted session's receipt.
func OldItems() []store.Item {
	const nextDay = 24 * 60 * 60
	compacted := oldEvent("compaction/end", nextDay, `{"usage":{"inputTokens":7,"cachedTokens":3,"outputTokens":2}}`)
	source, sourceLog := oldSession("source", 9, created(0), replied(1), compacted)
	fork, forkLog := oldSession("fork", 5, created(0), replied(1), created(2), replied(3), messages.Record{Type: "assistant/message", JSON: []byte("{")})
	source.Activity, fork.Activity, fork.Ordinal = store.Parked, store.Unfinished, 20
	answered := func(session, route, rpcID, answer string) store.Item {
		key := store.ReceiptKey{Session: Key(session), Route: route, RPCID: rpcID}
		return store.Answered{Receipt: store.Receipt{Key: key, Digest: []byte("digest"), Answer: []byte(answer)}, Expires: time.Now().Add(time.Hour)}
	}
	return []store.Item{
		store.Object{ID: "image", Data: []byte("image")}, source, fork, forkLog, sourceLog,
		store.Cited{Key: source.Key, Citation: Cite("image", 2)[0]},
		answered("", "create", "one", `{"id":"deleted","title":"secret","seq":1}`),
		answered("source", "fork", "two", `{"id":"fork","title":"secret","seq":3}`),
		answered("source", "prompt", "three", "kept"),
	}
}

// HoldsOldItems checks a store that has migrated [OldItems].
func (f *Fixture) HoldsOldItems() {
	ctx, today := f.T.Context(), store.DayOf(At(0))
	f.Equal([]string{"fork", "source"}, f.Listed(store.Query{}))
	f.Equal([]string{"source", "fork"}, f.Listed(store.Query{ByUpdate: true}))
	f.Equal([]string{"fork"}, ids(drain(f, f.Unfinished(ctx))))
	f.ElementsMatch([]string{"fork", "source"}, ids(drain(f, f.Active(ctx, Tenant))))
	f.Equal([]store.Entry{
		{Usage: store.Usage{Day: today, Model: "main", Amounts: store.Amounts{Input: 20, Output: 2}}},
		{Usage: store.Usage{Day: today + 1, Model: "main", Amounts: store.Amounts{Input: 7, Cached: 3, Output: 2}}},
	}, f.Ledger())
	f.Equal(store.EventBytes(f.LogOf("source"))+store.EventBytes(f.LogOf("fork"))+5, f.Stored(Tenant))
	f.Equal("kept", f.answer(receipt("source", "three", "")))
	for _, item := range f.Dump() {
		if answered, ok := item.(store.Answered); ok {
			f.NotContains(string(answered.Answer), "secret")
			f.WithinDuration(time.Now().Add(time.Hour), answered.Expires, 30*time.Minute)
		}
	}

	f.Commit(store.Commit{Key: Key("source"), Epoch: 1, After: 3, Citations: Cite("image", -2)})
	f.Equal(store.EventBytes(f.LogOf("source")), f.HeadOf("source").Bytes)
	f.Drop("source")
	f.Drop("fork")
	f.Sweep()
	f.Zero(f.Stored(Tenant))
	f.Empty(f.Listed(store.Query{ByUpdate: true}))
	for _, want := range []store.Receipt{
		store.CreationReceipt(store.CreationKey(Key(""), "one"), []byte("digest"), "deleted", 1),
		store.CreationReceipt(store.CreationKey(Key("source"), "two"), []byte("digest"), "fork", 3),
	} {
		got, err := f.Receipt(ctx, want.Key)
		f.NoError(err)
		f.Equal(want, got)
	}
}

func anOldExportIsMigrated(f *Fixture) {
	f.NoError(f.Import(f.T.Context(), Items(OldItems(), nil)))
	f.HoldsOldItems()
}
