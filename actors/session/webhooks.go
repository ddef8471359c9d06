package session

import (
	"maps"
	"math"
	"slices"
	"time"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// A session never calls a receiver, and so never waits for one. It only keeps the outbox. The
// host finds it in the store's index, asks what to send, and tells it how that went.

const (
	// Waits grow slowly, so an event is late by at most a quarter of the time for which it failed.
	webhookDelayGrowth = 1.25
	maxWebhookDelay    = time.Hour
)

// queueForWebhooks ends a decision, and puts those of its events that webhooks have in the outbox.
func (d *decision) queueForWebhooks() {
	for _, webhook := range d.Offer.Webhooks() {
		var queued []*messages.WebhookQueued
		for _, event := range d.out.Events {
			_, endsRun := event.Data.(*messages.RunEnded)
			if !slices.Contains(webhook.Events, event.Type) || endsRun && d.Settings.ParentID() != "" {
				continue
			}
			if span := d.spanOfEvent(event.Seq); queued == nil || queued[len(queued)-1].Trace != span {
				queued = append(queued, &messages.WebhookQueued{Webhook: webhook.Name, Trace: span})
			}
			last := queued[len(queued)-1]
			last.Seqs = append(last.Seqs, event.Seq)
		}
		for _, events := range queued {
			d.Emit(events)
		}
	}
}

// advanceWebhooks gives up on the events whose time is up, and ends the waits that are over.
func (d *decision) advanceWebhooks() {
	if !isPast(d, d.webhooksWakeAt()) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(d.Webhooks)) {
		queue := d.Webhooks[name]
		for len(queue.Events) > 0 && isPast(d, queue.Events[0].GiveUpAt) {
			d.Emit(&messages.WebhookSettled{Webhook: name, Seq: queue.Events[0].Seq, Expired: true})
		}
		if isPast(d, queue.NextAt) {
			d.Emit(&messages.WebhookResumed{Webhook: name})
		}
	}
}

func (s *State) webhooksWakeAt() (first time.Time) {
	for _, queue := range s.Webhooks {
		first = feature.Earliest(first, feature.Earliest(queue.NextAt, queue.Events[0].GiveUpAt))
	}
	return first
}

// nextDelivery takes the outcome of an attempt, unless that is old news, and says what to send next.
func (d *decision) nextDelivery(request *messages.NextDelivery) messages.Delivery {
	switch queue := d.Webhooks[request.Webhook]; {
	case request.Tried == 0 || request.Tried != queue.Ready():
	case request.Error == "":
		d.Emit(&messages.WebhookSettled{Webhook: request.Webhook, Seq: request.Tried})
	default:
		delay := min(float64(d.Limits.RetryDelay)*math.Pow(webhookDelayGrowth, float64(queue.Failures)), float64(maxWebhookDelay))
		d.Emit(&messages.WebhookFailed{
			Webhook: request.Webhook, Seq: request.Tried, Attempt: queue.Failures + 1, Error: request.Error,
			NextAt: d.Now.Add(time.Duration(delay * (1 - d.Jitter/4))).Truncate(time.Microsecond),
		})
	}
	delivery := messages.Delivery{SessionID: d.ID(), RootID: d.ID(), User: d.Settings.User, Agent: d.AgentName(), Seq: d.Webhooks[request.Webhook].Ready()}
	if delivery.Seq != 0 {
		delivery.Trace = d.Webhooks[request.Webhook].Events[0].Trace
	}
	if d.Settings.ParentID() != "" {
		delivery.RootID = d.Settings.Ancestors[0]
	}
	return delivery
}
