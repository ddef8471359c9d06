package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// The plot's geometry, in pixels. The longest bar of each load has the same length.
const (
	plotWidth, plotTop, barLeft      = 720, 56, 90
	longestBar, barHeight, loadTitle = 470, 20, 30
)

var colours = map[string]string{"Troupe": "#0b62d6", relay: "#9ca3af", dbos: "#c2570c", restate: "#7c3aed"}

// loads groups the rows of CPU per turn by their load, and keeps the loads on which the engines ran, if any did.
func loads(rows []row) (groups [][]row) {
	for _, r := range rows {
		last := len(groups) - 1
		switch {
		case r.Unit != cpuPerTurn:
		case last >= 0 && groups[last][0].What == r.What:
			groups[last] = append(groups[last], r)
		default:
			groups = append(groups, []row{r})
		}
	}
	withEngines := slices.DeleteFunc(slices.Clone(groups), func(group []row) bool { return len(group) == 1 })
	if len(withEngines) > 0 {
		return withEngines
	}
	return groups
}

// plot draws Troupe's CPU per turn beside its peers'.
func plot(rows []row) []byte {
	var bars bytes.Buffer
	y := plotTop
	for _, group := range loads(rows) {
		y += loadTitle
		fmt.Fprintf(&bars, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y-8, html.EscapeString(group[0].What))
		ours := group[0].Troupe
		group = slices.Insert(group, 0, row{Against: "Troupe", Other: ours})
		most := 0.0
		for _, r := range group {
			most = max(most, r.Other)
		}
		for _, r := range group {
			width := longestBar * r.Other / most
			fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%[2]d">%[10]s ms, %[11]s</text>`+"\n",
				barLeft-8, y+13, r.Against, barLeft, y, width, barHeight-4, colours[r.Against], barLeft+width+8, number(r.Other), times(r.Other/ours))
			y += barHeight
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#111827">
<title>CPU per turn of Troupe and its peers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">CPU per turn</text>
<text x="16" y="45" fill="#4b5563">Less is better. Each load has a scale of its own.</text>
%s</svg>
`, plotWidth, y+12, bars.Bytes())
}
