package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// The plot's geometry, in pixels. Its axis is logarithmic, from 0.1 ms to 100.
const (
	plotWidth, plotLeft, plotTop = 810, 240, 64
	decade, decades, rowHeight   = 150, 3, 44
)

var colours = map[string]string{"Troupe": "#0b62d6", relay: "#6b7280", "opencode": "#c2570c"}

func plotX(ms float64) float64 { return plotLeft + decade*min(max(math.Log10(ms)+1, 0), decades) }

// plot draws each CPU per turn that has a target beside its peer's.
func plot(rows []row) []byte {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.Unit != cpuPerTurn || r.Target == noTarget })
	bottom := plotTop + rowHeight*len(rows)
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#111827">
<title>CPU per turn of Troupe and its peers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">CPU per turn</text>
<text x="16" y="45" fill="#4b5563">Less is better. The axis is logarithmic.</text>
`, plotWidth, bottom+32)
	for _, ms := range []float64{0.1, 1, 10, 100} {
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#e5e7eb"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle" fill="#4b5563">%g ms</text>`+"\n",
			plotX(ms), plotTop, bottom, bottom+18, ms)
	}
	for i, r := range rows {
		y := plotTop + rowHeight*i + 13
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", plotLeft-12, y+13, html.EscapeString(r.What))
		dot(&svg, "Troupe", r.Troupe, y)
		dot(&svg, r.Against, r.Other, y+17)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func dot(svg *bytes.Buffer, who string, ms float64, y int) {
	x := plotX(ms)
	fmt.Fprintf(svg, `<g fill="%s"><path d="M%d %dH%.1f" stroke="%[1]s" opacity=".35"/><circle cx="%.1[4]f" cy="%[3]d" r="5"/><text x="%.1[5]f" y="%d">%s %s</text></g>`+"\n",
		colours[who], plotLeft, y, x, x+9, y+4, who, number(ms))
}
