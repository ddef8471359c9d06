package messages

import (
	"cmp"
	"fmt"
	"math"
)

// Usage counts tokens, and what they cost.
type Usage struct {
	// InputTokens is the whole input, cached or not.
	InputTokens  int64 `json:"inputTokens"`
	OutputTokens int64 `json:"outputTokens"`
	// CachedTokens is the part of the input that was read from a cache.
	CachedTokens int64 `json:"cachedTokens"`
	// CacheWriteTokens is the part of the input that was written to a cache.
	CacheWriteTokens int64 `json:"cacheWriteTokens,omitzero"`
	// CostUSD is in dollars, at the model's price when the call was made. The host sets it, not the provider.
	CostUSD float64 `json:"costUsd,omitzero"`
}

// Plus returns the sum of two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		InputTokens: u.InputTokens + v.InputTokens, OutputTokens: u.OutputTokens + v.OutputTokens,
		CachedTokens: u.CachedTokens + v.CachedTokens, CacheWriteTokens: u.CacheWriteTokens + v.CacheWriteTokens,
		CostUSD: Dollars(Nanodollars(u.CostUSD) + Nanodollars(v.CostUSD)),
	}
}

// Budgeted is what counts against a token budget. A cached token counts as a tenth, as it is billed.
func (u Usage) Budgeted() int64 {
	cached := min(u.CachedTokens, u.InputTokens)
	return u.InputTokens - cached + (cached+9)/10 + u.OutputTokens
}

// Nanodollars returns an amount in billionths of a dollar. Costs are added in that unit, so that sums are exact.
func Nanodollars(dollars float64) int64 { return int64(math.Round(dollars * 1e9)) }

// Dollars is the inverse of [Nanodollars].
func Dollars(nanodollars int64) float64 { return float64(nanodollars) / 1e9 }

// MaxPrice keeps the cost of any call within what the ledger can count.
const MaxPrice = 1_000_000

// Price is what a model costs, in dollars per million tokens.
type Price struct {
	Input float64 `json:"input"`
	// Cached and CacheWrite are for input that is read from a cache or written to one. Nil means Input.
	Cached     *float64 `json:"cached,omitempty"`
	CacheWrite *float64 `json:"cacheWrite,omitempty"`
	Output     float64  `json:"output"`
}

// Clone returns a copy in which every rate is set, or nil for nil.
func (p *Price) Clone() *Price {
	if p == nil {
		return nil
	}
	cached, written := p.cacheRates()
	return &Price{Input: p.Input, Cached: &cached, CacheWrite: &written, Output: p.Output}
}

func (p *Price) cacheRates() (cached, written float64) {
	return *cmp.Or(p.Cached, &p.Input), *cmp.Or(p.CacheWrite, &p.Input)
}

// Check refuses a rate that is out of range. Nil, which is no price, passes.
func (p *Price) Check() error {
	if p == nil {
		return nil
	}
	cached, written := p.cacheRates()
	for _, rate := range []float64{p.Input, cached, written, p.Output} {
		if math.IsNaN(rate) || rate < 0 || rate > MaxPrice {
			return fmt.Errorf("has the rate %v; each must be from 0 to %d dollars per million tokens", rate, MaxPrice)
		}
	}
	return nil
}

// Cost returns the dollars that tokens cost, to a billionth. With no price that is 0.
func (p *Price) Cost(u Usage) float64 {
	if p == nil {
		return 0
	}
	cachedRate, writtenRate := p.cacheRates()
	cached := min(u.CachedTokens, u.InputTokens)
	written := min(u.CacheWriteTokens, u.InputTokens-cached)
	millionths := float64(u.InputTokens-cached-written)*p.Input + float64(cached)*cachedRate +
		float64(written)*writtenRate + float64(u.OutputTokens)*p.Output
	return Dollars(Nanodollars(millionths / 1e6))
}

// UsageKey is something by which a [UsageReport] can be split.
type UsageKey string

// The keys of a report.
const (
	ByUser  UsageKey = "user"
	ByAgent UsageKey = "agent"
	ByModel UsageKey = "model"
	ByDay   UsageKey = "day"
)

// UsageRequest chooses a part of a tenant's ledger.
type UsageRequest struct {
	// GroupBy gives a row to each combination of these keys. Rows are sorted by them, in this order.
	GroupBy []UsageKey
	// From and To are the first and the last day, in UTC, such as "2030-01-31". Either may be empty.
	From, To string
	// User, unless empty, leaves out the usage of everyone else.
	User string
}

// UsageReport is what a tenant has used, in sessions that exist and in those that were deleted.
type UsageReport struct {
	Rows  []UsageRow   `json:"rows"`
	Total UsageAmounts `json:"total"`
	// DailyUSD and UserDailyUSD are the tenant's limits, if it has any.
	DailyUSD     float64 `json:"dailyUsd,omitzero"`
	UserDailyUSD float64 `json:"userDailyUsd,omitzero"`
}

// UsageRow has the keys that its report is grouped by, and no other. User is empty for
// sessions of no user and for users who were deleted, and Agent for sessions of no agent.
type UsageRow struct {
	User  *string `json:"user,omitzero" required:"false"`
	Agent *string `json:"agent,omitzero" required:"false"`
	Model *string `json:"model,omitzero" required:"false"`
	Day   *string `json:"day,omitzero" required:"false"`
	UsageAmounts
}

// Key returns the field that holds a key, or nil if there is no such key.
func (r *UsageRow) Key(key UsageKey) **string {
	switch key {
	case ByUser:
		return &r.User
	case ByAgent:
		return &r.Agent
	case ByModel:
		return &r.Model
	case ByDay:
		return &r.Day
	default:
		return nil
	}
}

// UsageAmounts is a [Usage] whose JSON has every field, even those that are 0.
type UsageAmounts struct {
	InputTokens      int64   `json:"inputTokens"`
	OutputTokens     int64   `json:"outputTokens"`
	CachedTokens     int64   `json:"cachedTokens"`
	CacheWriteTokens int64   `json:"cacheWriteTokens"`
	CostUSD          float64 `json:"costUsd"`
}
