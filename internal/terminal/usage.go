package terminal

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"troupe/client"
	"troupe/messages"
)

// UsageOptions chooses a report and its form.
type UsageOptions struct {
	messages.UsageRequest
	CSV, JSON bool
}

// Usage prints a report of tokens and cost.
func Usage(ctx context.Context, target Target, options UsageOptions, stdio Stdio) error {
	report, err := call(ctx, linkFor(target, stdio), func(host *client.Client) (messages.UsageReport, error) {
		return host.Usage(ctx, options.UsageRequest)
	})
	switch {
	case err != nil:
		return err
	case options.JSON:
		return writeJSON(stdio.Out, report)
	case options.CSV:
		return writeUsageCSV(stdio.Out, options.GroupBy, report)
	default:
		return writeUsageTable(stdio.Out, options.GroupBy, report)
	}
}

func writeUsageTable(w io.Writer, keys []messages.UsageKey, report messages.UsageReport) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(cells []string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) }
	header := usageHeader(keys, "input", "cached", "cache write", "output", "cost (USD)")
	line([]string{strings.ToUpper(strings.Join(header, "\t"))})
	for _, row := range report.Rows {
		line(append(keyCells(row, keys, func(text string) string { return cmp.Or(oneLine(text), "-") }), amountCells(row.UsageAmounts, 6)...))
	}
	if len(keys) > 0 {
		label := make([]string, len(keys))
		label[0] = "TOTAL"
		line(append(label, amountCells(report.Total, 6)...))
	}
	return table.Flush()
}

func writeUsageCSV(w io.Writer, keys []messages.UsageKey, report messages.UsageReport) error {
	records := [][]string{usageHeader(keys, "inputTokens", "cachedTokens", "cacheWriteTokens", "outputTokens", "costUsd")}
	for _, row := range report.Rows {
		cells := keyCells(row, keys, spreadsheetText)
		for i, key := range keys {
			if key == messages.ByDay {
				// The host wrote this one, and it is meant to be read as a date.
				cells[i] = *row.Day
			}
		}
		records = append(records, append(cells, amountCells(row.UsageAmounts, -1)...))
	}
	return csv.NewWriter(w).WriteAll(records)
}

func usageHeader(keys []messages.UsageKey, amounts ...string) (header []string) {
	for _, key := range keys {
		header = append(header, string(key))
	}
	return append(header, amounts...)
}

func keyCells(row messages.UsageRow, keys []messages.UsageKey, escape func(string) string) (cells []string) {
	for _, key := range keys {
		cells = append(cells, escape(**row.Key(key)))
	}
	return cells
}

// amountCells gives the cost so many decimals, or with -1 all that it has.
func amountCells(a messages.UsageAmounts, decimals int) (cells []string) {
	for _, tokens := range []int64{a.InputTokens, a.CachedTokens, a.CacheWriteTokens, a.OutputTokens} {
		cells = append(cells, strconv.FormatInt(tokens, 10))
	}
	return append(cells, strconv.FormatFloat(a.CostUSD, 'f', decimals, 64))
}

// oneLine shows every control character as a picture of it, tabs and line breaks too.
func oneLine(text string) string { return printable(linePictures.Replace(text)) }

var linePictures = strings.NewReplacer("\t", "␉", "\n", "␊", "\r", "␍")

// splitFormula finds what would begin a formula in a spreadsheet that splits cells at semicolons.
var splitFormula = regexp.MustCompile(`;([\s"]*[=+\-@])`)

// spreadsheetText puts an apostrophe before text that does not begin with a letter. A spreadsheet
// might run that as a formula, or make a number of it and drop its zeros.
func spreadsheetText(text string) string {
	text = splitFormula.ReplaceAllString(oneLine(text), ";'$1")
	if text != "" && strings.IndexFunc(text, unicode.IsLetter) != 0 {
		return "'" + text
	}
	return text
}
