package history

import (
	"cmp"
	"maps"
	"slices"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// Builder puts one commit together.
type Builder struct {
	Commit    store.Commit
	citations Citations
}

// Add appends an event, with what it cites and spends, and returns it as it will be stored.
func (b *Builder) Add(event messages.Event) (messages.Record, error) {
	record, err := event.Record()
	if err != nil {
		return record, err
	}
	b.Commit.Events = append(b.Commit.Events, record)
	b.citations.Add(event.Data)
	refill, tokens := session.Spent(event.Data)
	if refill {
		b.Commit.Refill, b.Commit.Spend = true, 0
	}
	b.Commit.Spend += tokens
	if model, used := session.Used(event.Data); used != (messages.Usage{}) {
		b.Commit.Usage = store.AddUsage(b.Commit.Usage, store.Usage{Day: store.DayOf(event.Time), Model: model, Amounts: store.AmountsOf(used)})
	}
	return record, nil
}

// AddReceipt stores value as the answer to any repeat of rpc, in place of an earlier one.
func (b *Builder) AddReceipt(scope messages.Key, rpc *messages.RPC, value any) error {
	answer, err := messages.Marshal(value)
	key := ReceiptKey(scope, rpc)
	b.Commit.Receipts = slices.DeleteFunc(b.Commit.Receipts, func(r store.Receipt) bool { return r.Key == key })
	b.Commit.Receipts = append(b.Commit.Receipts, store.Receipt{Key: key, Digest: rpc.Digest, Answer: answer})
	return err
}

// Finish fills in what the commit says of the state that it leads to.
func (b *Builder) Finish(state *session.State, snapshots *Snapshots) (summary messages.Session, err error) {
	summary = state.Summary()
	b.Commit.Activity, b.Commit.Citations = Activity(state), b.citations.List()
	b.Commit.WakeAt, b.Commit.WaitsFor = state.WakeAt(), waitKey(b.Commit.Key.Tenant, state)
	b.Commit.UpdatedAt = summary.UpdatedAt
	for i, usage := range b.Commit.Usage {
		b.Commit.Usage[i].Model = cmp.Or(usage.Model, summary.Model)
		b.Commit.Usage[i].Agent = state.AgentName()
	}
	b.Commit.Summary, err = messages.Marshal(new(ForHead(summary)))
	if err == nil {
		b.Commit.Snapshot, err = snapshots.take(state)
	}
	return summary, err
}

// ReceiptKey returns the key of the receipt that rpc leaves with the session scope.
func ReceiptKey(scope messages.Key, rpc *messages.RPC) store.ReceiptKey {
	return store.ReceiptKey{Session: scope, Route: rpc.Route, RPCID: rpc.ID}
}

// Activity returns what the store's index should say of a state.
func Activity(state *session.State) store.Activity {
	switch {
	case state.Unfinished():
		return store.Unfinished
	case state.Status() != messages.Idle:
		return store.Parked
	default:
		return store.Resting
	}
}

// Citations sums up what a run of events cites, by attachment id. It holds no sum that is 0.
type Citations map[string]store.Citation

// Add counts what one event begins or ceases to cite.
func (c *Citations) Add(data messages.Payload) {
	content, delta := messages.Cited(data)
	for _, ref := range messages.Citations(content) {
		if *c == nil {
			*c = Citations{}
		}
		sum := (*c)[ref.AttachmentID].Delta + delta
		if sum == 0 {
			delete(*c, ref.AttachmentID)
		} else {
			(*c)[ref.AttachmentID] = store.Citation{Ref: ref, Delta: sum}
		}
	}
}

// List returns the sums in the order of their ids.
func (c *Citations) List() (list []store.Citation) {
	if len(*c) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(*c)) {
		list = append(list, (*c)[id])
	}
	return list
}
