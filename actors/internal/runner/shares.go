package runner

import (
	"context"

	"troupe/internal/fair"
)

// mailAtOnce bounds the first tries of mail. Each wakes a session, and one reply of a
// model can send a thousand pieces.
const mailAtOnce = 64

// Places returns the places for calls to a model.
func (r *Runner) Places(model string) *fair.Places {
	places, known := r.places.Load(model)
	if !known {
		places, _ = r.places.LoadOrStore(model, fair.NewPlaces(r.config.MaxModelCalls))
	}
	return places.(*fair.Places)
}

// QueueMail calls start, which must not block, when it is the tenant's turn to deliver a piece of
// mail. The claim is for [Runner.DeliverMail]. Mail that waits needs no goroutine.
func (r *Runner) QueueMail(tenant string, start func(*fair.Claim)) { r.mail.Join(tenant, true, start) }

// withTerm returns a context that also ends when the tenant is removed, and a function
// that reports whether it has been. ctx itself must end later.
func (r *Runner) withTerm(ctx context.Context, tenant string) (_ context.Context, removed func() bool) {
	term := r.config.Registry.Offer(tenant).Term()
	removed = func() bool { return term.Err() != nil }
	if term.Done() == nil {
		return ctx, removed
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(term, cancel)
	context.AfterFunc(ctx, func() { stop() })
	return ctx, removed
}
