package registry

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"troupe/messages"
)

// maxDailyUSD keeps a limit within what the ledger can count.
const maxDailyUSD = 1e9

// CheckSpending says why the grant's daily limits could not work on a host with these models, or returns nil.
func (g Grant) CheckSpending(models []Model) error {
	for _, limit := range []float64{g.DailyUSD, g.UserDailyUSD} {
		if math.IsNaN(limit) || limit < 0 || limit > maxDailyUSD || limit > 0 && messages.Nanodollars(limit) == 0 {
			return fmt.Errorf("has the daily limit %v; it must be from a billionth of a dollar to a billion dollars", limit)
		}
	}
	if g.DailyUSD > 0 && g.UserDailyUSD > g.DailyUSD {
		return fmt.Errorf("lets each user spend $%v a day, which is more than the whole tenant's $%v", g.UserDailyUSD, g.DailyUSD)
	}
	for _, model := range models {
		if g.DailyUSD+g.UserDailyUSD > 0 && model.Price == nil && (g.Models == nil || slices.Contains(g.Models, model.Name)) {
			return fmt.Errorf("has a daily limit, but its model %s has no price; give that model one, or leave it out of the tenant's models", model.Name)
		}
	}
	return nil
}

// CheckGrants refuses grants whose daily limits could not work with the registry's models.
func (r *Registry) CheckGrants(grants map[string]Grant) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, tenant := range slices.Sorted(maps.Keys(grants)) {
		if err := grants[tenant].CheckSpending(r.models); err != nil {
			return fmt.Errorf("the tenant %s %w", tenant, err)
		}
	}
	return nil
}

// Grants returns a copy of all tenants' shares.
func (r *Registry) Grants() map[string]Grant {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return maps.Clone(r.grants)
}

// DailyUSD returns the daily limits of the tenant's [Grant].
func (o *Offer) DailyUSD() (tenant, user float64) { return o.grant.DailyUSD, o.grant.UserDailyUSD }

type usageReporterKey struct{}

// WithUsageReporter returns a context for which [UsageReporter] returns report.
func WithUsageReporter(ctx context.Context, report func(messages.Usage)) context.Context {
	return context.WithValue(ctx, usageReporterKey{}, report)
}

// UsageReporter returns a function to which a [Provider] may pass a call's usage so far, whenever
// its service reports that. A call that is cut off then counts by that figure, and not by an estimate.
func UsageReporter(ctx context.Context) func(messages.Usage) {
	if report, found := ctx.Value(usageReporterKey{}).(func(messages.Usage)); found {
		return report
	}
	return func(messages.Usage) {}
}
