package troupe_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/rig"
)

// withWebhook returns a rig whose session has ended a run, once its receiver has that
// event. The receiver answers when release is called.
func withWebhook(t *testing.T) (r *rig.Rig, requests *atomic.Int64, release func()) {
	requests = new(atomic.Int64)
	arrived, released := make(chan struct{}), make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 1 {
			close(arrived)
		}
		select {
		case <-released:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(receiver.Close)
	r = rig.New(t, rig.Echoing(t), troupe.Options{Webhooks: []registry.Webhook{{Name: "app", URL: receiver.URL, Secret: "whsec_YSBzZWNyZXQgZm9yIHRlc3Rz"}}})
	r.Send(rig.TextPart("hello"))
	<-arrived
	return r, requests, func() { close(released) }
}

func TestRetentionSparesASessionUntilItsEventsAreDelivered(t *testing.T) {
	r, _, release := withWebhook(t)
	cutoff := time.Now()
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, cutoff))
	require.True(t, exists(r, r.ID))
	release()
	rig.First[*messages.WebhookSettled](r)
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, cutoff))
	require.False(t, exists(r, r.ID))
}

func TestAFullDiskHasNoEventSentTwice(t *testing.T) {
	r, requests, release := withWebhook(t)
	var refusals atomic.Int64
	r.Store.OnWritable.Set(func() error {
		if refusals.Add(1) < 8 {
			return store.ErrFull
		}
		return nil
	})
	release()
	rig.First[*messages.WebhookSettled](r)
	require.GreaterOrEqual(t, refusals.Load(), int64(8))
	require.EqualValues(t, 1, requests.Load())
}
