package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"troupe/actors/session"
	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/retry"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	firstMailDelay = 20 * time.Millisecond
	maxMailDelay   = 5 * time.Second
)

// hostFaults say nothing about the mail, so it stays in its outbox until they are mended.
var hostFaults = []messages.Code{messages.HostUnavailable, messages.HostStorageFull, messages.HostDamaged}

// DeliverMail sends mail until its receiver has given an answer that will not change. It
// leaves its place after the first try, so a receiver that is away holds up no other mail.
func (r *Runner) DeliverMail(ctx context.Context, place *fair.Claim, tenant string, mail messages.Mail) session.Result {
	if ctx.Err() != nil {
		place.Leave()
		return nil
	}
	defer r.config.Metrics.MailPosted()()
	start, delays := time.Now(), retry.Doubling(firstMailDelay, maxMailDelay)
	for {
		var refused *messages.Error
		skipped, err := r.tryMail(ctx, messages.Key{Tenant: tenant, ID: mail.To}, &mail)
		place.Leave()
		if err != nil {
			refused = refusal.For(err, mail.To, &r.config.Log)
		}
		if refused == nil || !slices.Contains(hostFaults, refused.Code) {
			r.config.Metrics.MailSeconds.Observe(time.Since(start).Seconds())
			return session.MailDelivered{Refusal: refused, Skipped: skipped}
		}
		if !retry.Sleep(ctx, delays.NextBackOff()) {
			return nil
		}
	}
}

func (r *Runner) tryMail(ctx context.Context, to messages.Key, mail *messages.Mail) (skipped bool, err error) {
	switch {
	case mail.Kind == messages.MailDelete:
		if err := r.config.Catalog.Delete(ctx, to); !errors.Is(err, store.ErrNotFound) {
			return false, err
		}
		return false, nil
	case mail.Kind == messages.MailStart:
		// Deliveries from before and after a restart of the sender must not stage the same fork at once.
		_, err, _ = r.creations.Do(to.ID, func() (any, error) { return nil, r.config.Catalog.CreateChild(ctx, to.Tenant, mail) })
	case mail.Kind == messages.MailLaunch:
		err = r.config.Catalog.Launch(ctx, to.Tenant, mail)
	case mail.Skippable():
		skipped, err = history.AtRest(ctx, r.config.Catalog.Store, to)
		if errors.Is(err, store.ErrNotFound) {
			// What was deleted may be only a descendant of the receiver.
			err = nil
		}
	}
	if skipped || err != nil {
		return skipped, err
	}
	_, err = routing.Value[any](r.config.Router.Ask(ctx, to, messages.Envelope{Ticket: routing.NewTicket(), Request: mail, Trace: mail.Trace}))
	return false, err
}
