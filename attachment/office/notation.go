package office

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// marked shows the formats that change what text means: 10⁶ is not 106, and what is struck out does not hold.
func marked(text string, struck, raised bool) string {
	if strings.TrimSpace(text) == "" {
		return text
	}
	if raised {
		text = "^" + text + "^"
	}
	if struck {
		text = "~~" + text + "~~"
	}
	return text
}

// symbolFonts holds what the common characters of fonts that have no letters look like. Each pair of strings is codes and their glyphs.
var symbolFonts = map[string][2]string{
	"Symbol": {
		"ABCDEFGHIKLMNOPQRSTUWXYZabcdefghijklmnopqrstuwxyz-£³¹»±´¸×°·¥®¬«Þ¶åÖòÎ¢ÒÓÔ",
		"ΑΒΧΔΕΦΓΗΙΚΛΜΝΟΠΘΡΣΤΥΩΞΨΖαβχδεφγηιϕκλμνοπθρστυωξψζ−≤≥≠≈±×÷⋅°•∞→←↔⇒∂∑√∫∈′®©™",
	},
	"Wingdings": {"üûþýx¨oàèßJL§", "✓✗☑☒☒☐☐→→←☺☹▪"},
}

// symbol returns what a font draws for a code, which Word may have moved to the private range from F000.
func symbol(font string, code rune) string {
	if code>>8 == 0xf0 {
		code &= 0xff
	}
	glyphs := []rune(symbolFonts[font][1])
	for i, known := range []rune(symbolFonts[font][0]) {
		if known == code {
			return string(glyphs[i])
		}
	}
	if code == ' ' || code > 0xff || font == "Symbol" && strings.ContainsRune("0123456789!#%&()+,./:;<=>?[]_{|}", code) {
		return string(code)
	}
	return fmt.Sprintf("[symbol %X of the font %s]", code, font)
}

// insertedSymbol reads the element that Word's Insert Symbol makes.
func insertedSymbol(n *node) string {
	code, _ := strconv.ParseUint(n.attr("char"), 16, 16)
	return symbol(n.attr("font"), rune(code))
}

// inFont returns text as a font draws it.
func inFont(font, text string) string {
	if _, isSymbols := symbolFonts[font]; !isSymbols {
		return text
	}
	var drawn strings.Builder
	for _, code := range text {
		drawn.WriteString(symbol(font, code))
	}
	return drawn.String()
}

// operands holds what comes before each part of a fraction, a power or a root in an equation.
var operands = map[string]string{"num": "", "den": "/", "sup": "^", "sub": "_", "lim": "_", "deg": "root"}

// equation writes a part of an equation on one line, with the signs that Word only draws.
func (d document) equation(n *node) string {
	elements := func(separator string) string {
		var texts []string
		for _, child := range n.named("e") {
			texts = append(texts, d.inline(child))
		}
		return strings.Join(texts, separator)
	}
	sign := func(usual string, path ...string) string {
		if given := n.at(path...); given != nil {
			return given.attr("val")
		}
		return usual
	}
	switch n.name {
	case "d":
		return sign("(", "dPr", "begChr") + elements(sign("|", "dPr", "sepChr")) + sign(")", "dPr", "endChr")
	case "rad":
		return cmp.Or(d.equation(cmp.Or(n.at("deg"), new(node))), "√") + "(" + elements("") + ")"
	case "nary":
		return sign("∫", "naryPr", "chr") + d.inline(n)
	case "mr":
		return "[" + elements(", ") + "]"
	case "eqArr":
		return elements("; ")
	}
	if text := d.inline(n); text != "" {
		return operands[n.name] + "(" + text + ")"
	}
	return ""
}
