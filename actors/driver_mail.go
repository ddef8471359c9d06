package actors

import (
	"context"
	"errors"
	"time"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	firstMailDelay = 20 * time.Millisecond
	maxMailDelay   = 5 * time.Second
)

// carry delivers mail until its receiver has given an answer that will not change.
func (d *Directory) carry(ctx context.Context, tenant string, mail messages.Mail) session.Result {
	defer d.Metrics.MailPosted()()
	start, to := time.Now(), messages.Key{Tenant: tenant, ID: mail.To}
	for delay := firstMailDelay; ; delay = min(2*delay, maxMailDelay) {
		err := d.tryMail(ctx, to, &mail)
		var refusal *messages.Error
		if err != nil {
			refusal = d.Refusal(to, err)
		}
		if refusal == nil || refusal.Code != messages.HostUnavailable && refusal.Code != messages.HostStorageFull {
			d.Metrics.MailSeconds.Observe(time.Since(start).Seconds())
			return session.MailDelivered{Refusal: refusal}
		}
		if !Sleep(ctx, delay) {
			return nil
		}
	}
}

func (d *Directory) tryMail(ctx context.Context, to messages.Key, mail *messages.Mail) error {
	switch mail.Kind {
	case messages.MailDelete:
		if err := d.Delete(ctx, to); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	case messages.MailStart:
		// Two couriers, from before and after a restart of the sender, must not
		// stage the same fork at once.
		_, err, _ := d.creations.Do(to.ID, func() (any, error) { return nil, d.createChild(ctx, to, mail) })
		if err != nil {
			return err
		}
	default:
	}
	_, err := Value[any](d.Ask(ctx, to, messages.Envelope{Ticket: d.NewTicket(), Request: mail}))
	return err
}

func (d *Directory) createChild(ctx context.Context, key messages.Key, start *messages.Mail) error {
	settings := *start.Child
	if start.ForkSeq > 0 {
		settings.ForkedFrom = start.From
	}
	switch _, err := d.create(ctx, blueprint{tenant: key.Tenant, settings: &settings, through: start.ForkSeq}); {
	case errors.Is(err, store.ErrExists):
		return nil
	case errors.Is(err, store.ErrTreeFull):
		return messages.Errorf(messages.SubagentLimit,
			"this tree already has its %d subagents; continue one of them, or delete some", d.Limits.MaxChildren)
	default:
		return err
	}
}
