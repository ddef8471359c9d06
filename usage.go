package troupe

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"troupe/internal/fair"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	// maxUsageRows bounds a report, which is built in memory at about usageRowBytes a row.
	maxUsageRows  = 500_000
	usageRowBytes = 600
	// usageRowsAtOnce is how many rows a report asks the memory for at a time.
	usageRowsAtOnce = 10_000
)

// usageGroup holds the values of a row's keys, in the order of its report's GroupBy.
type usageGroup [4]string

// Usage reports the tokens and the money that the tenant has used. The ledger that it
// reads outlives sessions and users.
func (t *Tenant) Usage(ctx context.Context, request messages.UsageRequest) (messages.UsageReport, error) {
	sums, err := t.sumUsage(ctx, request)
	if err != nil {
		return messages.UsageReport{}, t.refuse("", err)
	}
	report := messages.UsageReport{Rows: make([]messages.UsageRow, 0, len(sums))}
	report.DailyUSD, report.UserDailyUSD = t.host.registry.Offer(t.name).DailyUSD()
	var total store.Amounts
	for _, group := range slices.SortedFunc(maps.Keys(sums), func(a, b usageGroup) int { return slices.Compare(a[:], b[:]) }) {
		row := messages.UsageRow{UsageAmounts: sums[group].Report()}
		for i, key := range request.GroupBy {
			*row.Key(key) = &group[i]
		}
		report.Rows, total = append(report.Rows, row), total.Plus(sums[group])
	}
	report.Total = total.Report()
	return report, nil
}

func (t *Tenant) sumUsage(ctx context.Context, request messages.UsageRequest) (map[usageGroup]store.Amounts, error) {
	first, last, err := checkUsageRequest(request)
	if err != nil {
		return nil, err
	}
	sums := map[usageGroup]store.Amounts{}
	for entry, err := range t.host.store.Usage(ctx, t.name, first, last) {
		if err != nil {
			return nil, err
		}
		if request.User != "" && entry.User != request.User {
			continue
		}
		group := groupOf(entry, request.GroupBy)
		sum, known := sums[group]
		sums[group] = sum.Plus(entry.Amounts)
		if len(sums) > maxUsageRows {
			return nil, messages.Invalid("the report would have over %d rows; group by fewer keys, or ask for fewer days", maxUsageRows)
		}
		if !known && len(sums)%usageRowsAtOnce == 0 {
			if err := fair.Expect(ctx, int64(len(sums))*usageRowBytes); err != nil {
				return nil, err
			}
		}
	}
	return sums, nil
}

func groupOf(entry store.Entry, keys []messages.UsageKey) (group usageGroup) {
	for i, key := range keys {
		switch key {
		case messages.ByUser:
			group[i] = entry.User
		case messages.ByAgent:
			group[i] = entry.Agent
		case messages.ByModel:
			group[i] = entry.Model
		case messages.ByDay:
			group[i] = entry.Day.Start().Format(time.DateOnly)
		}
	}
	return group
}

func checkUsageRequest(request messages.UsageRequest) (first, last store.Day, err error) {
	for i, key := range request.GroupBy {
		if new(messages.UsageRow).Key(key) == nil || slices.Index(request.GroupBy, key) < i {
			return 0, 0, messages.Invalid("groupBy has %.40q; choose from user, agent, model and day, each once", key)
		}
	}
	first, err = parseDay("from", request.From, 0)
	if err != nil {
		return 0, 0, err
	}
	last, err = parseDay("to", request.To, math.MaxInt32)
	if err == nil && last < first {
		err = messages.Invalid("to is %s, which is before from", request.To)
	}
	return first, last, err
}

func parseDay(name, text string, ifEmpty store.Day) (store.Day, error) {
	if text == "" {
		return ifEmpty, nil
	}
	start, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return 0, messages.Invalid("%s is %.40q; the ledger counts whole days in UTC, so write a date such as 2030-01-31", name, text)
	}
	return store.DayOf(start), nil
}
