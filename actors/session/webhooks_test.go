package session

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
	"troupe/registry"
)

func TestAnEventIsTriedForThreeDaysAndThenTheNextIs(t *testing.T) {
	offered := NewRegistry()
	model, _ := standardOffer.Model("vision")
	require.NoError(t, offered.AddModel(model))
	require.NoError(t, offered.SetWebhooks([]registry.Webhook{{Name: "app", URL: "http://127.0.0.1:1", Secret: "whsec_YSBzZWNyZXQgZm9yIHRlc3Rz"}}))
	h := newHost(t, newEnv(offered.Offer(messages.Operator), Limits{}), &messages.SessionCreated{SessionID: rootID, Model: "vision"}, nil)
	run := func() uint64 {
		h.prompt(messages.Queue, blocks.Textf("go")...)
		h.request(&messages.Cancel{})
		return h.LastRun.Seq
	}
	next := func(tried uint64, failure string) uint64 {
		return h.request(&messages.NextDelivery{Webhook: "app", Tried: tried, Error: failure}).Replies[0].Value.(messages.Delivery).Seq
	}
	first := run()
	h.env.Now = epoch.Add(time.Hour)
	second := run()
	require.Equal(t, first, next(second, ""), "news of another event changes nothing")

	attempts := 0
	for next(0, "") == first {
		require.Zero(t, next(first, "refused"))
		require.True(t, h.Quiet() && !h.Unfinished())
		require.LessOrEqual(t, h.WakeAt().Sub(h.env.Now), time.Hour)
		h.crash()
		h.tick()
		attempts++
	}
	require.Equal(t, epoch.Add(72*time.Hour), h.env.Now)
	require.InDelta(t, 100, attempts, 10)
	require.Equal(t, &messages.WebhookSettled{Webhook: "app", Seq: first, Expired: true}, h.log[len(h.log)-1].Data)
	require.Equal(t, epoch.Add(time.Hour), h.UpdatedAt)
	require.Equal(t, second, next(0, ""))
	require.Zero(t, next(second, ""))
	require.Zero(t, h.WakeAt())
}
