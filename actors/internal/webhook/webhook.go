// Package webhook delivers the events that wait in sessions' outboxes.
//
// It works beside the sessions and not in them. It finds a session in the store's index
// of waits, asks it for its next event, sends that, and tells it the outcome. So a
// session is in memory for no request's duration, and a backlog is only in the store.
package webhook

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"troupe/internal/history"
	"troupe/internal/retry"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
)

// Config is what deliveries need.
type Config struct {
	Store    store.Store
	Router   routing.Router
	Registry *registry.Registry
	Metrics  *metrics.Metrics
	Log      zerolog.Logger
	// Go runs a task, whose context ends when the node closes.
	Go func(func(context.Context))
	// RetryDelay is the first pause of a receiver that is down.
	RetryDelay time.Duration
}

// Sender delivers for the sessions that one node owns.
type Sender struct {
	config    Config
	transport *http.Transport
	// receivers holds a *receiver by the webhook's name.
	receivers sync.Map
	// walking holds the lines that are being walked, and delivering the outboxes that have a goroutine.
	walking, delivering sync.Map
}

// line is the sessions under one key of the index, as they wait for one webhook.
type line struct {
	key, webhook string
	isRetry      bool
}

// outbox is one session's queue for one webhook.
type outbox struct {
	session messages.Key
	webhook string
}

// New returns a sender.
func New(config Config) *Sender {
	for _, webhook := range config.Registry.Webhooks() {
		config.Metrics.WatchWebhook(webhook.Name)
	}
	return &Sender{config: config, transport: newTransport()}
}

// Close drops the connections that are idle.
func (s *Sender) Close() { s.transport.CloseIdleConnections() }

// Serve takes the store's counts of waits, and starts on each line that is not yet being
// served. It does not block, and is for one goroutine at a time.
func (s *Sender) Serve(waits map[string]int) {
	backlog := map[string]int{}
	for key, count := range waits {
		for _, wait := range history.ParseWait(key).Deliveries {
			backlog[wait.Webhook] += count
			if to, found := s.find(wait.Webhook); found && wait.Ready && history.TenantTag(to.Tenant) == wait.Tenant {
				s.start(line{key, wait.Webhook, wait.IsRetry})
			}
		}
	}
	s.config.Metrics.SetWebhookBacklog(backlog)
}

func (s *Sender) find(name string) (registry.Webhook, bool) {
	all := s.config.Registry.Webhooks()
	if i := slices.IndexFunc(all, func(webhook registry.Webhook) bool { return webhook.Name == name }); i >= 0 {
		return all[i], true
	}
	return registry.Webhook{}, false
}

func (s *Sender) start(l line) {
	if _, walking := s.walking.LoadOrStore(l, nil); !walking {
		s.config.Go(func(ctx context.Context) {
			defer s.walking.Delete(l)
			s.walk(ctx, l)
		})
	}
}

// walk goes through a line once, at its receiver's pace. What it misses is there for the next walk.
func (s *Sender) walk(ctx context.Context, l line) {
	for head, err := range s.config.Store.Waiting(ctx, l.key) {
		if err != nil {
			if ctx.Err() == nil {
				s.config.Log.Error().Err(err).Str("webhook", l.webhook).Msg("listing the sessions that have events to deliver failed")
			}
			return
		}
		// An outcome that can't be written would have its event sent again and again.
		if _, found := s.find(l.webhook); !found || s.config.Store.Writable() != nil {
			return
		}
		box := outbox{head.Key, l.webhook}
		if !s.config.Router.Owns(head.Key) {
			continue
		}
		if _, delivering := s.delivering.LoadOrStore(box, nil); delivering {
			continue
		}
		p := s.receiver(l.webhook).enter(ctx, l.isRetry)
		if p == nil {
			return
		}
		s.config.Go(func(ctx context.Context) {
			defer s.delivering.Delete(box)
			defer p.leave()
			s.deliverSome(ctx, p, box)
		})
	}
}

// eventsInARow bounds what one session sends while others wait for their turn.
const eventsInARow = 16

// deliverSome sends a session's events in order, until one fails, none is left or the receiver needs a pause.
func (s *Sender) deliverSome(ctx context.Context, p *permit, box outbox) {
	for sent := 1; s.deliver(ctx, p, box) && p.holds(); sent++ {
		if sent%eventsInARow == 0 && (p.wanted() || !s.config.Router.Owns(box.session) || s.config.Store.Writable() != nil) {
			return
		}
	}
}

// deliver sends one event, and reports whether another is ready.
func (s *Sender) deliver(ctx context.Context, p *permit, box outbox) (more bool) {
	request := &messages.NextDelivery{Webhook: box.webhook}
	next, err := s.ask(ctx, box.session, request)
	to, found := s.find(box.webhook)
	if err != nil || next.Seq == 0 || !found || to.Tenant != box.session.Tenant {
		return false
	}
	failed, err := s.attempt(ctx, to, box.session, next)
	if err != nil || ctx.Err() != nil {
		return false
	}
	p.record(failed)
	request = &messages.NextDelivery{Webhook: box.webhook, Tried: next.Seq}
	if failed == nil {
		s.config.Metrics.WebhookDeliveries.WithLabelValues(to.Name, "delivered").Inc()
	} else {
		request.Error = failed.text
		s.config.Metrics.WebhookDeliveries.WithLabelValues(to.Name, "failed").Inc()
		s.config.Log.Warn().Err(failed.cause).Str("webhook", to.Name).Str("session", box.session.ID).Uint64("seq", next.Seq).Msg(failed.text)
	}
	for delays := retry.Doubling(s.config.RetryDelay, maxPause); ; {
		next, err = s.ask(ctx, box.session, request)
		if err == nil || messages.CodeOf(err) == messages.SessionNotFound || !retry.Sleep(ctx, delays.NextBackOff()) {
			return next.Seq != 0
		}
	}
}

// attempt returns an error if the event can't be read, which says nothing of the receiver.
func (s *Sender) attempt(ctx context.Context, to registry.Webhook, key messages.Key, next messages.Delivery) (failed *failure, _ error) {
	err := history.Walk(ctx, s.config.Store, key, next.Seq-1, next.Seq, func(record messages.Record) error {
		m, err := newMessage(next, record)
		if err == nil {
			failed = send(ctx, s.transport, to, m)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.config.Log.Warn().Err(err).Str("webhook", to.Name).Str("session", key.ID).Uint64("seq", next.Seq).Msg("an event could not be read for delivery")
	}
	return failed, err
}

func (s *Sender) ask(ctx context.Context, key messages.Key, request *messages.NextDelivery) (messages.Delivery, error) {
	return routing.Value[messages.Delivery](s.config.Router.Ask(ctx, key, messages.Envelope{Ticket: routing.NewTicket(), Request: request}))
}

func (s *Sender) receiver(name string) *receiver {
	if r, known := s.receivers.Load(name); known {
		return r.(*receiver)
	}
	s.config.Metrics.WatchWebhook(name)
	r, _ := s.receivers.LoadOrStore(name, newReceiver(s.config.RetryDelay, func(down bool) {
		if down {
			s.config.Log.Warn().Str("webhook", name).Msg("a webhook's receiver is down; its events wait")
		} else {
			s.config.Log.Info().Str("webhook", name).Msg("a webhook's receiver is back")
		}
	}))
	return r.(*receiver)
}
