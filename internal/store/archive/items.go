package archive

import (
	"time"

	"troupe/internal/store"
	"troupe/internal/store/codec"
)

// A frame's body starts with the kind of its item.
const (
	totalsKind = iota + 1
	objectKind
	sessionKind
	eventsKind
	snapshotKind
	citedKind
	answeredKind
	deletedKind
)

func encode(w codec.Writer, item store.Item) []byte {
	switch it := item.(type) {
	case store.Totals:
		w = w.Uint(totalsKind).Uint(it.Sessions).Uint(it.Events).Uint(it.Objects)
	case store.Object:
		w = w.Uint(objectKind).Text(it.ID).Bytes(it.Data)
	case store.Session:
		w = w.Uint(sessionKind).Key(it.Key).Text(it.ParentID).Uint(it.Epoch).Uint(it.Seq)
		w = w.Uint(uint64(it.Activity)).Bytes(it.Summary).Text(it.RootID).Text(it.ExternalID)
		w = w.Int(it.CreatedAt.UnixMicro()).Uint(it.Ordinal).Int(it.Spent).Int(it.Descendants)
	case store.Events:
		w = w.Uint(eventsKind).Key(it.Key).Events(it.Records)
	case store.Snapshot:
		w = w.Uint(snapshotKind).Key(it.Key).Bytes(it.Data)
	case store.Cited:
		w = w.Uint(citedKind).Key(it.Key).Ref(it.Ref).Int(int64(it.Delta))
	case store.Answered:
		w = w.Uint(answeredKind).Key(it.Key.Session).Text(it.Key.Route).Text(it.Key.RPCID)
		w = w.Bytes(it.Digest).Bytes(it.Answer).Int(it.Expires.Unix())
	case store.Deleted:
		w = w.Uint(deletedKind).Key(it.Key).Int(it.Expires.Unix())
	}
	return w
}

func decode(body []byte) (store.Item, error) {
	r := codec.Read(body)
	item := decodeItem(r)
	if item == nil || r.More() {
		return nil, codec.ErrDamaged
	}
	return item, r.Err()
}

func decodeItem(r *codec.Reader) store.Item {
	switch r.Uint() {
	case totalsKind:
		return store.Totals{Sessions: r.Uint(), Events: r.Uint(), Objects: r.Uint()}
	case objectKind:
		return store.Object{ID: r.Text(), Data: r.Bytes()}
	case sessionKind:
		return store.Session{
			Head: store.Head{
				Key: r.Key(), ParentID: r.Text(), Epoch: r.Uint(), Seq: r.Uint(),
				Activity: store.Activity(r.Uint()), Summary: r.Bytes(),
			},
			RootID: r.Text(), ExternalID: r.Text(),
			CreatedAt: time.UnixMicro(r.Int()), Ordinal: r.Uint(), Spent: r.Int(), Descendants: r.Int(),
		}
	case eventsKind:
		return store.Events{Key: r.Key(), Records: r.Events()}
	case snapshotKind:
		return store.Snapshot{Key: r.Key(), Data: r.Bytes()}
	case citedKind:
		return store.Cited{Key: r.Key(), Citation: store.Citation{Ref: r.Ref(), Delta: int(r.Int())}}
	case answeredKind:
		key := store.ReceiptKey{Session: r.Key(), Route: r.Text(), RPCID: r.Text()}
		return store.Answered{Receipt: store.Receipt{Key: key, Digest: r.Bytes(), Answer: r.Bytes()}, Expires: time.Unix(r.Int(), 0)}
	case deletedKind:
		return store.Deleted{Key: r.Key(), Expires: time.Unix(r.Int(), 0)}
	}
	return nil
}
