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
	userKind
	agentKind
	chargedKind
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
		w = w.Time(it.CreatedAt).Uint(it.Ordinal).Int(it.Spent).Int(it.Descendants)
		w = it.AppendFormat2(w)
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
	case store.User:
		w = w.Uint(userKind).Text(it.Tenant).Text(it.Name).Int(int64(it.ID))
	case store.Agent:
		w = w.Uint(agentKind).Text(it.Tenant).Text(it.Name).Uint(uint64(it.Version)).Time(it.CreatedAt).Bytes(it.Definition)
	case store.Charged:
		w = w.Uint(chargedKind).Text(it.Tenant).Int(int64(it.UserID)).Uint(uint64(it.Day)).Text(it.Agent).Text(it.Model)
		w = it.Append(w)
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
		return decodeSession(r)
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
	case userKind:
		return store.User{Tenant: r.Text(), Name: r.Text(), ID: store.UserID(r.Int())}
	case agentKind:
		return store.Agent{Tenant: r.Text(), Name: r.Text(), Version: int(r.Uint()), CreatedAt: r.Time(), Definition: r.Bytes()}
	case chargedKind:
		return store.Charged{Tenant: r.Text(), UserID: store.UserID(r.Int()), Usage: store.Usage{
			Day: store.Day(r.Uint()), Agent: r.Text(), Model: r.Text(), Amounts: store.ReadAmounts(r),
		}}
	}
	return nil
}

func decodeSession(r *codec.Reader) (s store.Session) {
	s.Key, s.ParentID, s.Epoch, s.Seq = r.Key(), r.Text(), r.Uint(), r.Uint()
	s.Activity, s.Summary, s.RootID, s.ExternalID = store.Activity(r.Uint()), r.Bytes(), r.Text(), r.Text()
	s.CreatedAt, s.Ordinal, s.Spent, s.Descendants = r.Time(), r.Uint(), r.Int(), r.Int()
	s.ReadFormat2(r)
	return s
}
