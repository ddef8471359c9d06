package store

import (
	"context"
	"iter"
	"time"

	"troupe/messages"
)

// Ledger counts what each tenant uses. Usage outlives sessions and users.
type Ledger interface {
	// Charge adds usage that no session's commit carries. The user may be NoUser, or forgotten. After an
	// error other than ErrInvalid, ErrFull or ErrClosed it may have happened.
	Charge(ctx context.Context, tenant string, user UserID, usage ...Usage) error
	// Usage yields a tenant's ledger for the days from first through last, earliest
	// day first, with one entry for each day, user, agent and model. The loop's body
	// may use the store, and take its time.
	Usage(ctx context.Context, tenant string, first, last Day) iter.Seq2[Entry, error]
	// Cost returns what a user has spent on a day, or with NoUser the whole tenant.
	// Its own cost does not grow with the number of users.
	Cost(ctx context.Context, tenant string, user UserID, day Day) (int64, error)
	// Stored returns the sum of Bytes over a tenant's sessions, and the size of its
	// agents. It does no I/O. In a shared store, a write that overlapped another or
	// came from another node may take a few seconds to show.
	Stored(tenant string) int64
}

// Day is a day in UTC, counted from 1 January 1970.
type Day uint32

const secondsPerDay = 24 * 60 * 60

// DayOf returns the day in which t falls.
func DayOf(t time.Time) Day { return Day(max(t.Unix(), 0) / secondsPerDay) }

// Start returns the first moment of the day.
func (d Day) Start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// Amounts are the sums that the ledger keeps.
type Amounts struct {
	// Input counts all input tokens. Cached and CacheWrite are the parts of it that
	// were read from a cache and written to one.
	Input, Cached, CacheWrite, Output int64
	// Cost is in billionths of a dollar, so that sums are exact.
	Cost int64
}

// Plus returns the sum of a and b.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{a.Input + b.Input, a.Cached + b.Cached, a.CacheWrite + b.CacheWrite, a.Output + b.Output, a.Cost + b.Cost}
}

// AmountsOf returns usage as the ledger keeps it.
func AmountsOf(u messages.Usage) Amounts {
	return Amounts{u.InputTokens, u.CachedTokens, u.CacheWriteTokens, u.OutputTokens, messages.Nanodollars(u.CostUSD)}
}

// Report returns the amounts as callers see them.
func (a Amounts) Report() messages.UsageAmounts {
	return messages.UsageAmounts{InputTokens: a.Input, OutputTokens: a.Output, CachedTokens: a.Cached, CacheWriteTokens: a.CacheWrite, CostUSD: messages.Dollars(a.Cost)}
}

// Usage is what calls of one model used on one day. Agent may be empty.
type Usage struct {
	Day          Day
	Agent, Model string
	Amounts
}

// AddUsage adds u to the item of list that has its day, agent and model, or appends it.
func AddUsage(list []Usage, u Usage) []Usage {
	for i, held := range list {
		if held.Day == u.Day && held.Agent == u.Agent && held.Model == u.Model {
			list[i].Amounts = held.Plus(u.Amounts)
			return list
		}
	}
	return append(list, u)
}

// Entry is a row of a tenant's ledger.
type Entry struct {
	UserID UserID
	// User is the user's name. It is empty for NoUser, and once the user is forgotten.
	User string
	Usage
}
