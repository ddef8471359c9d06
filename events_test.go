package troupe_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// textUntil reads a subscription until its deltas add up to want.
func textUntil(r *rig.Rig, subscription *troupe.Subscription, have, want string) {
	r.T.Helper()
	for have != want {
		records, err := subscription.Next(r.Ctx)
		require.NoError(r.T, err)
		for _, record := range records {
			event, err := record.Event()
			require.NoError(r.T, err)
			if delta, ok := event.Data.(*messages.AssistantDelta); ok {
				require.Len(r.T, have, delta.Offset)
				have += delta.Text
			} else {
				require.Empty(r.T, have, "stored events come before the text so far")
			}
		}
	}
}

func TestASubscriberWhoJoinsDuringAStepGetsTheTextSoFar(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	early, err := r.Subscribe(r.Ctx, r.ID, 0)
	require.NoError(t, err)
	defer early.Close()
	accepted := r.Send(rig.TextPart("hi"))
	call := server.Next()
	call.Text("Hé", "llo")
	textUntil(r, early, "", "Héllo")

	late, err := r.Subscribe(r.Ctx, r.ID, 0)
	require.NoError(t, err)
	defer late.Close()
	textUntil(r, late, "", "Héllo")
	call.Text(" there")
	textUntil(r, late, "Héllo", "Héllo there")

	_, err = r.Cancel(r.Ctx, r.ID, messages.CancelRequest{})
	require.NoError(t, err)
	call.WaitClosed()
	answer := r.Wait(accepted)
	require.Equal(t, messages.EndAborted, answer.Reason)
	require.Equal(t, "Héllo there", answer.Text)
}

func TestASubscriberWhoFallsBehindMissesNothing(t *testing.T) {
	r := rig.New(t, nil, troupe.Options{Models: []registry.Model{rig.InstantModel(0)}})
	subscription, err := r.Subscribe(r.Ctx, r.ID, 0)
	require.NoError(t, err)
	defer subscription.Close()
	for range 20 {
		r.Wait(r.Send(rig.TextPart(strings.Repeat("x", 100<<10))))
	}
	for seq, last := uint64(0), r.View().Seq; seq < last; {
		records, err := subscription.Next(r.Ctx)
		require.NoError(t, err)
		for _, record := range records {
			seq++
			require.Equal(t, seq, record.Seq)
		}
	}

	require.NoError(t, r.Delete(r.Ctx, r.ID))
	_, err = subscription.Next(r.Ctx)
	require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
}

func TestSubscribersAreLimitedButACallerCanAlwaysWait(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{MaxSubscribers: 1})
	only, err := r.Subscribe(r.Ctx, r.ID, 0)
	require.NoError(t, err)
	_, err = r.Subscribe(r.Ctx, r.ID, 0)
	require.Equal(t, messages.TenantLimit, messages.CodeOf(err))
	require.Equal(t, "re: hi", r.Wait(r.Send(rig.TextPart("hi"))).Text)

	only.Close()
	next, err := r.Subscribe(r.Ctx, r.ID, 0)
	require.NoError(t, err)
	next.Close()
}

func TestPagesOfEvents(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	r.Wait(r.Send(rig.TextPart("hi")))
	require.EqualValues(t, 7, r.View().Seq)
	for _, c := range []struct {
		request messages.EventsRequest
		seqs    []uint64
		more    bool
	}{
		{messages.EventsRequest{}, []uint64{1, 2, 3, 4, 5, 6, 7}, false},
		{messages.EventsRequest{After: 1, Limit: 2}, []uint64{2, 3}, true},
		{messages.EventsRequest{After: 5, Limit: 2}, []uint64{6, 7}, false},
		{messages.EventsRequest{Before: 6, Limit: 2}, []uint64{4, 5}, true},
		{messages.EventsRequest{Before: 3, Limit: 2}, []uint64{1, 2}, false},
		{messages.EventsRequest{Before: 99, Limit: 1}, []uint64{7}, true},
		{messages.EventsRequest{After: 2, Before: 5}, []uint64{3, 4}, false},
		{messages.EventsRequest{After: 99}, nil, false},
		{messages.EventsRequest{Before: 1}, nil, false},
	} {
		records, more, err := r.Events(r.Ctx, r.ID, c.request)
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
	r := rig.New(t, server, troupe.Options{})
	r.NewSession()
	r.Send(rig.TextPart("hi"))
	call := server.Next()

	feed, err := r.Watch(r.Ctx)
	require.NoError(t, err)
	defer feed.Close()
	next := func() messages.Change {
		changes, err := feed.Next(r.Ctx)
		require.NoError(t, err)
		require.Len(t, changes, 1)
		require.Equal(t, r.ID, changes[0].Data.ID)
		return changes[0]
	}
	require.Equal(t, messages.Running, next().Data.Status)

	_, err = r.As("acme").Create(r.Ctx, messages.CreateRequest{})
	require.NoError(t, err)
	call.Tool("ask_user_question", `{"question":"Which one?"}`)
	call.Finish()
	require.Equal(t, "Which one?", next().Data.Questions[0].Question)

	require.NoError(t, r.Delete(r.Ctx, r.ID))
	require.Equal(t, messages.ChangeDeleted, next().Type)
}

func TestATenantWithoutANameSeesNoOthersSessions(t *testing.T) {
	r := rig.New(t, mock.New(t, mock.Options{}), troupe.Options{})
	r.Send(rig.TextPart("busy"))
	feed, err := r.As("").Watch(r.Ctx)
	require.NoError(t, err)
	defer feed.Close()
	ended, cancel := context.WithCancel(r.Ctx)
	cancel()
	changes, _ := feed.Next(ended)
	require.Empty(t, changes)
}

func TestASubscriberCannotStartPastTheEndOfTheLog(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	_, err := r.Subscribe(r.Ctx, r.ID, r.View().Seq+1)
	require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
}
