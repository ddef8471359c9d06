package main

import (
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
)

// row is one figure of Troupe's.
type row struct {
	Scenario string  `json:"scenario"`
	What     string  `json:"what"`
	Unit     string  `json:"unit"`
	Troupe   float64 `json:"troupe"`
	// Against names what Other is a figure of, if there is one.
	Against string  `json:"against,omitempty"`
	Other   float64 `json:"other,omitzero"`
	Ratio   float64 `json:"ratio,omitzero"`
	// Target, unless 0, is the most that Ratio may be, or without one Troupe.
	Target float64 `json:"target,omitzero"`
	Missed bool    `json:"missed,omitzero"`
}

// noTarget is for a figure that only informs.
const noTarget = 0

func (t *trial) figure(what, unit string, value, target float64) {
	t.rows = append(t.rows, row{
		Scenario: t.name, What: what, Unit: unit, Troupe: value, Target: target, Missed: target != noTarget && value > target,
	})
}

func (t *trial) ratio(what, unit string, value float64, against string, other, target float64) {
	t.rows = append(t.rows, row{
		Scenario: t.name, What: what, Unit: unit, Troupe: value, Against: against, Other: other,
		Ratio: value / other, Target: target, Missed: target != noTarget && value/other > target,
	})
}

func printRows(w io.Writer, rows []row) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tWHAT\tTROUPE\tAGAINST\tRATIO\tTARGET")
	for _, r := range rows {
		against, ratio, target := "", "", number(r.Target)+" "+r.Unit
		if r.Against != "" {
			against, ratio, target = fmt.Sprintf("%s %s, %s", number(r.Other), r.Unit, r.Against), times(r.Ratio), times(r.Target)
		}
		switch {
		case r.Target == noTarget:
			target = ""
		case r.Missed:
			target += ": MISSED"
		default:
			target += ": met"
		}
		fmt.Fprintf(table, "\t%s\t%s %s\t%s\t%s\t%s\n", r.What, number(r.Troupe), r.Unit, against, ratio, target)
	}
	return table.Flush()
}

// number keeps three digits, or all of a whole part that has more.
func number(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func times(ratio float64) string {
	if ratio > 0 && ratio < 0.1 {
		return fmt.Sprintf("1/%.0f", 1/ratio)
	}
	return number(ratio) + "x"
}
