package outbox

import (
	"time"

	"troupe/messages"
)

// webhookLife is how long an event waits for its receiver.
const webhookLife = 3 * 24 * time.Hour

// Webhooks has a queue for each webhook that events wait for, by its name. As with
// mail, only the first of a queue is sent.
type Webhooks map[string]*Queue

// Queue is never empty. It holds no event's data, since the log has that.
type Queue struct {
	Events []Queued
	// Failures counts the attempts at the first event. NextAt is when the next may be made, or zero for now.
	Failures int       `json:",omitzero"`
	NextAt   time.Time `json:",omitzero"`
}

// Queued is an event that waits.
type Queued struct {
	Seq      uint64
	GiveUpAt time.Time
	Trace    messages.TraceContext `json:",omitzero"`
}

// Apply folds the next event, and reports whether it is about a webhook.
func (w *Webhooks) Apply(event messages.Event) bool {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		// A fork does not deliver its source's events.
		*w = nil
		return false
	case *messages.WebhookQueued:
		w.add(data, event.Time.Add(webhookLife))
	case *messages.WebhookFailed:
		queue := (*w)[data.Webhook]
		queue.Failures, queue.NextAt = data.Attempt, data.NextAt
	case *messages.WebhookResumed:
		(*w)[data.Webhook].NextAt = time.Time{}
	case *messages.WebhookSettled:
		queue := (*w)[data.Webhook]
		*queue = Queue{Events: queue.Events[1:]}
		if len(queue.Events) == 0 {
			delete(*w, data.Webhook)
		}
	default:
		return false
	}
	return true
}

func (w *Webhooks) add(queued *messages.WebhookQueued, giveUpAt time.Time) {
	if *w == nil {
		*w = Webhooks{}
	}
	queue := (*w)[queued.Webhook]
	if queue == nil {
		queue = &Queue{}
		(*w)[queued.Webhook] = queue
	}
	for _, seq := range queued.Seqs {
		queue.Events = append(queue.Events, Queued{seq, giveUpAt, queued.Trace})
	}
}

// Ready returns the seq of the event that may be sent now, or 0. The queue may be nil.
func (q *Queue) Ready() uint64 {
	if q == nil || !q.NextAt.IsZero() {
		return 0
	}
	return q.Events[0].Seq
}
