package troupe

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
)

// textUntil reads a subscription until its deltas add up to want.
func textUntil(r *rig, subscription *Subscription, have, want string) {
	r.t.Helper()
	for have != want {
		records, err := subscription.Next(r.ctx)
		require.NoError(r.t, err)
		for _, record := range records {
			event, err := record.Event()
			require.NoError(r.t, err)
			if delta, ok := event.Data.(*messages.AssistantDelta); ok {
				require.Len(r.t, have, delta.Offset)
				have += delta.Text
			} else {
				require.Empty(r.t, have, "stored events come before the text so far")
			}
		}
	}
}

func TestASubscriberWhoJoinsDuringAStepGetsTheTextSoFar(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	early, err := r.Subscribe(r.ctx, r.id, 0)
	require.NoError(t, err)
	defer early.Close()
	accepted := r.send(textPart("hi"))
	call := server.Next()
	call.Text("Hé", "llo")
	textUntil(r, early, "", "Héllo")

	late, err := r.Subscribe(r.ctx, r.id, 0)
	require.NoError(t, err)
	defer late.Close()
	textUntil(r, late, "", "Héllo")
	call.Text(" there")
	textUntil(r, late, "Héllo", "Héllo there")

	_, err = r.Cancel(r.ctx, r.id, messages.CancelRequest{})
	require.NoError(t, err)
	call.WaitClosed()
	answer := r.await(accepted)
	require.Equal(t, messages.EndAborted, answer.Reason)
	require.Equal(t, "Héllo there", answer.Text)
}

func TestASubscriberWhoFallsBehindMissesNothing(t *testing.T) {
	r := newRig(t, nil, Options{Models: []registry.Model{instantModel(0)}})
	subscription, err := r.Subscribe(r.ctx, r.id, 0)
	require.NoError(t, err)
	defer subscription.Close()
	for range 20 {
		r.await(r.send(textPart(strings.Repeat("x", 100<<10))))
	}
	for seq, last := uint64(0), r.view().Seq; seq < last; {
		records, err := subscription.Next(r.ctx)
		require.NoError(t, err)
		for _, record := range records {
			seq++
			require.Equal(t, seq, record.Seq)
		}
	}

	require.NoError(t, r.Delete(r.ctx, r.id))
	_, err = subscription.Next(r.ctx)
	require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
}

func TestSubscribersAreLimitedButACallerCanAlwaysWait(t *testing.T) {
	r := newRig(t, echoing(t), Options{MaxSubscribers: 1})
	only, err := r.Subscribe(r.ctx, r.id, 0)
	require.NoError(t, err)
	_, err = r.Subscribe(r.ctx, r.id, 0)
	require.Equal(t, messages.TenantLimit, messages.CodeOf(err))
	require.Equal(t, "re: hi", r.await(r.send(textPart("hi"))).Text)

	only.Close()
	next, err := r.Subscribe(r.ctx, r.id, 0)
	require.NoError(t, err)
	next.Close()
}

func TestPagesOfEvents(t *testing.T) {
	r := newRig(t, echoing(t), Options{})
	r.await(r.send(textPart("hi")))
	require.EqualValues(t, 6, r.view().Seq)
	for _, c := range []struct {
		request messages.EventsRequest
		seqs    []uint64
		more    bool
	}{
		{messages.EventsRequest{}, []uint64{1, 2, 3, 4, 5, 6}, false},
		{messages.EventsRequest{After: 1, Limit: 2}, []uint64{2, 3}, true},
		{messages.EventsRequest{After: 4, Limit: 2}, []uint64{5, 6}, false},
		{messages.EventsRequest{Before: 6, Limit: 2}, []uint64{4, 5}, true},
		{messages.EventsRequest{Before: 3, Limit: 2}, []uint64{1, 2}, false},
		{messages.EventsRequest{Before: 99, Limit: 1}, []uint64{6}, true},
		{messages.EventsRequest{After: 2, Before: 5}, []uint64{3, 4}, false},
		{messages.EventsRequest{After: 99}, nil, false},
		{messages.EventsRequest{Before: 1}, nil, false},
	} {
		records, more, err := r.Events(r.ctx, r.id, c.request)
		require.NoError(t, err)
		var seqs []uint64
		for _, record := range records {
			seqs = append(seqs, record.Seq)
		}
		require.Equal(t, c.seqs, seqs, "%+v", c.request)
		require.Equal(t, c.more, more, "%+v", c.request)
	}
}

func TestTheFeedOpensWithBusySessionsAndStaysInItsTenant(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	r.create()
	r.send(textPart("hi"))
	call := server.Next()

	feed, err := r.Watch(r.ctx)
	require.NoError(t, err)
	defer feed.Close()
	next := func() messages.Change {
		changes, err := feed.Next(r.ctx)
		require.NoError(t, err)
		require.Len(t, changes, 1)
		require.Equal(t, r.id, changes[0].Data.ID)
		return changes[0]
	}
	require.Equal(t, messages.Running, next().Data.Status)

	_, err = r.As("acme").Create(r.ctx, messages.CreateRequest{})
	require.NoError(t, err)
	call.Tool("ask_user_question", `{"question":"Which one?"}`)
	call.Finish()
	require.Equal(t, "Which one?", next().Data.Questions[0].Question)

	require.NoError(t, r.Delete(r.ctx, r.id))
	require.Equal(t, messages.ChangeDeleted, next().Type)
}

func TestATenantWithoutANameSeesNoOthersSessions(t *testing.T) {
	r := newRig(t, mock.New(t, mock.Options{}), Options{})
	r.send(textPart("busy"))
	feed, err := r.As("").Watch(r.ctx)
	require.NoError(t, err)
	defer feed.Close()
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	changes, _ := feed.Next(ended)
	require.Empty(t, changes)
}

func TestASubscriberCannotStartPastTheEndOfTheLog(t *testing.T) {
	r := newRig(t, echoing(t), Options{})
	_, err := r.Subscribe(r.ctx, r.id, r.view().Seq+1)
	require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
}
