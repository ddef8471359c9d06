package runner

import (
	"context"
	"errors"
	"time"

	"troupe/actors/session"
	"troupe/internal/retry"
	"troupe/internal/store"
	"troupe/messages"
)

// Payer is whom a session's calls are charged to.
type Payer struct {
	Tenant string
	User   store.UserID
}

// Entry returns a call as the ledger counts it today, under no agent.
func Entry(model messages.ModelInfo, tokens int, reply messages.ModelReply) store.Usage {
	usage, _ := session.Count(model, tokens, reply)
	return store.Usage{Day: store.DayOf(time.Now()), Model: model.Name, Amounts: store.AmountsOf(usage)}
}

// Charge adds usage that no session's log holds to the ledger. It tries once even if ctx
// has ended, and goes on trying while the disk is full.
func (r *Runner) Charge(ctx context.Context, payer Payer, usage ...store.Usage) {
	for {
		switch err := r.config.Catalog.Store.Charge(context.WithoutCancel(ctx), payer.Tenant, payer.User, usage...); {
		case err == nil:
			r.Charged(payer.Tenant, usage)
			return
		case !errors.Is(err, store.ErrFull) || !retry.Sleep(ctx, time.Second):
			r.config.Log.Error().Err(err).Str("tenant", payer.Tenant).Any("usage", usage).Msg("some usage may be missing from the ledger")
			return
		}
	}
}

// Charged adds usage that is now in the ledger to the metrics.
func (r *Runner) Charged(tenant string, usage []store.Usage) {
	for _, u := range usage {
		r.config.Metrics.CountUsage(tenant, u.Model, u.Report())
	}
}

// allowance is a daily limit, and what has been spent of it, in billionths of a dollar.
type allowance struct {
	budgetKey
	limit, spent int64
}

func (a allowance) usedUp() *messages.Error {
	who := "this tenant"
	if a.user != store.NoUser {
		who = "this user"
	}
	return messages.Errorf(messages.TenantLimit, "%s has reached the daily limit on spending; try again after 00:00 UTC", who).Because(messages.DailyLimitReached)
}

// allowances returns the limits that a payer is under, the user's first. With none, it reads nothing.
func (r *Runner) allowances(ctx context.Context, payer Payer) (all []allowance, err error) {
	forTenant, forUser := r.config.Registry.Offer(payer.Tenant).DailyUSD()
	add := func(user store.UserID, limit float64) {
		if limit > 0 && err == nil {
			a := allowance{budgetKey: budgetKey{root: messages.Key{Tenant: payer.Tenant}, user: user, day: store.DayOf(time.Now())}, limit: messages.Nanodollars(limit)}
			a.spent, err = r.config.Catalog.Store.Cost(ctx, payer.Tenant, user, a.day)
			all = append(all, a)
		}
	}
	if payer.User != store.NoUser {
		add(payer.User, forUser)
	}
	add(store.NoUser, forTenant)
	return all, err
}

// CheckSpending refuses a payer who has reached a daily limit. Any other error is the store's.
func (r *Runner) CheckSpending(ctx context.Context, payer Payer) error {
	all, err := r.allowances(ctx, payer)
	for _, a := range all {
		if a.spent >= a.limit {
			return a.usedUp()
		}
	}
	return err
}

// reserveSpending waits until the payer can afford a call beside those under way. It returns
// a function that takes the call's real cost, or else why the call can't be made.
func (r *Runner) reserveSpending(ctx context.Context, payer Payer, call session.CallModel) (settle func(cost int64), _ *messages.Failure) {
	all, err := r.allowances(ctx, payer)
	for err != nil && retry.Sleep(ctx, r.config.RetryDelay) {
		all, err = r.allowances(ctx, payer)
	}
	if len(all) > 0 && call.Model.Price == nil {
		return nil, &messages.Failure{Kind: messages.FailureRequest, Final: true,
			Message: "this tenant has a daily limit on spending, and the model " + call.Model.Name + " has no price (switch with /model)"}
	}
	expected := messages.Nanodollars(call.Model.Price.Cost(messages.Usage{InputTokens: int64(call.Tokens), OutputTokens: outputAllowance}))
	var reserved []func(int64)
	for _, a := range all {
		settle := r.budgets.reserve(ctx, a.budgetKey, a.limit, a.spent, expected)
		if settle == nil {
			return nil, &messages.Failure{Kind: messages.FailureBudget, Message: a.usedUp().Message}
		}
		reserved = append(reserved, settle)
	}
	return func(cost int64) {
		for _, settle := range reserved {
			settle(cost)
		}
	}, nil
}
