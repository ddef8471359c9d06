package troupe

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
)

// How many events a page has. It ends early once it holds maxPageBytes, as a page of sessions does.
const (
	DefaultEventsLimit = 1000
	MaxEventsLimit     = 10_000
	maxPageBytes       = 16 << 20
)

// Events returns a page of a session's log, and whether the range that was asked
// for has more: later events or, with Before alone, earlier ones.
func (t *Tenant) Events(ctx context.Context, id string, request messages.EventsRequest) (records []messages.Record, more bool, err error) {
	if request.Limit < 0 || request.Limit > MaxEventsLimit {
		return nil, false, messages.Invalid("limit must be from 1 to %d", MaxEventsLimit)
	}
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return nil, false, err
	}
	last := head.Seq
	if request.Before > 0 {
		last = min(last, request.Before-1)
	}
	if request.After >= last {
		return nil, false, nil
	}
	if err := expectPage(ctx, head); err != nil {
		return nil, false, err
	}
	count := min(uint64(cmp.Or(request.Limit, DefaultEventsLimit)), last-request.After)
	after, backwards := request.After, request.Before > 0 && request.After == 0
	if backwards {
		after = last - count
	}
	size := 0
	for page, err := range history.Pages(ctx, t.host.store, head.Key, after, after+count) {
		if err != nil {
			return nil, false, t.refuse(id, err)
		}
		records = append(records, page...)
		for _, record := range page {
			size += len(record.JSON)
		}
		if size > maxPageBytes && !backwards {
			break
		}
		for ; size > maxPageBytes && len(records) > 1; records = records[1:] {
			size -= len(records[0].JSON)
		}
	}
	return records, uint64(len(records)) < last-request.After, nil
}

// expectPage waits for the memory to read a page of a session's log.
func expectPage(ctx context.Context, head store.Head) error {
	return fair.Expect(ctx, min(head.Bytes, maxPageBytes+history.UsualPageBytes))
}

// Subscription follows a session as encoded records; see [Tenant.Subscribe].
type Subscription struct {
	source routing.Stream[messages.Record]
	tenant *Tenant
	id     string
}

// Subscribe follows a session from the event after the given seq: each stored
// event once and in order, and live ones between them. If a reply is streaming,
// its text so far follows the stored events. The caller must close it.
// [Tenant.Follow] is the simpler way for a program that reads the events itself.
func (t *Tenant) Subscribe(ctx context.Context, id string, after uint64) (*Subscription, error) {
	return t.subscribe(ctx, id, routing.SubscribeRequest{After: after})
}

// subscribe fills in the request's key.
func (t *Tenant) subscribe(ctx context.Context, id string, request routing.SubscribeRequest) (*Subscription, error) {
	target, err := t.resolve(ctx, id, keyOnly)
	if err != nil {
		return nil, err
	}
	request.Key = target.Key
	source, err := t.host.node.Router.Subscribe(ctx, request)
	if err != nil {
		return nil, t.refuse(id, err)
	}
	return &Subscription{source, t, id}, nil
}

// Next waits for at least one event. The records are shared, and must not be
// changed. After ctx's error it can be called again; any other ends the subscription.
func (s *Subscription) Next(ctx context.Context) ([]messages.Record, error) {
	records, err := s.source.Next(ctx)
	return records, s.tenant.refuse(s.id, err)
}

// Close frees the subscription's place.
func (s *Subscription) Close() { s.source.Close() }

// Follow yields a session's events from the one after the given seq, as they
// happen, until the loop ends or it has yielded an error.
func (t *Tenant) Follow(ctx context.Context, id string, after uint64) iter.Seq2[messages.Event, error] {
	return t.follow(ctx, id, after)
}

// follow yields only events of the given types, if there are any.
func (t *Tenant) follow(ctx context.Context, id string, after uint64, only ...messages.Payload) iter.Seq2[messages.Event, error] {
	return func(yield func(messages.Event, error) bool) {
		subscription, err := t.subscribe(ctx, id, routing.SubscribeRequest{After: after, Unlimited: true})
		if err != nil {
			yield(messages.Event{}, err)
			return
		}
		defer subscription.Close()
		for {
			records, err := subscription.Next(ctx)
			if err != nil {
				yield(messages.Event{}, err)
				return
			}
			for _, record := range records {
				if only != nil && !slices.ContainsFunc(only, func(p messages.Payload) bool { return messages.TypeOf(p) == record.Type }) {
					continue
				}
				if event, err := record.Event(); !yield(event, t.refuse(id, err)) || err != nil {
					return
				}
			}
		}
	}
}

// Feed follows all of a tenant's sessions, and opens with those that are not idle.
// It is only live: after a break, open a new one. It is for one goroutine at a time.
type Feed struct {
	source routing.Stream[messages.Change]
}

// Watch opens the feed of all the tenant's sessions. The caller must close it.
func (t *Tenant) Watch(ctx context.Context) (*Feed, error) {
	source, err := t.host.node.Watch(ctx, t.name)
	if err != nil {
		return nil, t.refuse("", err)
	}
	return &Feed{source}, nil
}

// Next waits for at least one change. After ctx's error it can be called again; any other ends the feed.
func (f *Feed) Next(ctx context.Context) ([]messages.Change, error) { return f.source.Next(ctx) }

// Close frees the feed's place.
func (f *Feed) Close() { f.source.Close() }

// Cited returns the reference by which a session's own log cites an image.
func (t *Tenant) Cited(ctx context.Context, id, attachmentID string) (messages.Ref, error) {
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return messages.Ref{}, err
	}
	if !messages.IsAttachmentID(attachmentID) {
		return messages.Ref{}, messages.Errorf(messages.AttachmentNotFound, `%.80q is not an attachment id: one is "sha256:" and 64 hex digits`, attachmentID).
			Because(messages.InvalidAttachmentRef)
	}
	ref, err := t.host.store.Citation(ctx, head.Key, attachmentID)
	if errors.Is(err, store.ErrNotFound) || err == nil && t.host.tree.Attachments == nil {
		return messages.Ref{}, messages.Errorf(messages.AttachmentNotFound, "this session has no attachment %s", attachmentID).
			Because(messages.AttachmentNotReferenced)
	}
	return ref, t.refuse(id, err)
}

// Attachment returns an image or a file that a session's own log cites, checked against its reference.
func (t *Tenant) Attachment(ctx context.Context, id, attachmentID string) (messages.Ref, []byte, error) {
	ref, err := t.Cited(ctx, id, attachmentID)
	if err == nil {
		err = fair.Expect(ctx, int64(ref.Bytes))
	}
	if err != nil {
		return ref, nil, err
	}
	read := t.host.tree.Attachments.ReadImage
	if ref.IsFile() {
		read = t.host.tree.Attachments.ReadFile
	}
	data, err := read(ctx, ref)
	return ref, data, err
}
