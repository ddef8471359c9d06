package office

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const (
	// maxLevel is the deepest level of a list, from 0.
	maxLevel = 8
	// maxItem bounds an item's number, and so the length of its letters.
	maxItem = 32767
)

// lists numbers paragraphs as Word does. A file holds only the rules, yet its text refers
// to the results, as in "see 4.2(b)".
type lists struct {
	// instances are by the id that paragraphs name, and definitions by the one that instances do.
	instances, definitions map[string]*node
	// counts holds, by definition, the number of each level's last item, or 0 before its first, plus one.
	counts map[string]*[maxLevel + 1]int
	begun  map[string]bool
}

func newLists(numbering *node) *lists {
	l := &lists{map[string]*node{}, map[string]*node{}, map[string]*[maxLevel + 1]int{}, map[string]bool{}}
	for _, instance := range numbering.named("num") {
		l.instances[instance.attr("numId")] = instance
	}
	for _, definition := range numbering.named("abstractNum") {
		l.definitions[definition.attr("abstractNumId")] = definition
	}
	return l
}

// next counts an item of a list, and returns its label and its depth. Both are zero if there is no such list.
func (l *lists) next(id string, level int) (label string, depth int) {
	instance := l.instances[id]
	if instance == nil {
		return "", 0
	}
	definition := instance.value("abstractNumId")
	override := func(level int) *node { return ofLevel(instance.named("lvlOverride"), level) }
	rules := func(level int) *node {
		return cmp.Or(override(level).at("lvl"), ofLevel(l.definitions[definition].named("lvl"), level))
	}
	start := func(level int) int {
		return number(cmp.Or(override(level).value("startOverride"), rules(level).value("start")), maxItem)
	}
	counts := cmp.Or(l.counts[definition], new([maxLevel + 1]int))
	if !l.begun[id] && override(level).at("startOverride") != nil {
		counts[level] = 0
	}
	l.counts[definition], l.begun[id] = counts, true
	counts[level] = cmp.Or(counts[level], start(level)) + 1
	clear(counts[level+1:])

	if rules(level) == nil || rules(level).value("numFmt") == "bullet" {
		return "- ", level
	}
	const longest = 100
	label = fmt.Sprintf("%.*s", longest, rules(level).value("lvlText"))
	for above := range level + 1 {
		counts[above] = cmp.Or(counts[above], start(above)+1)
		format := rules(above).value("numFmt")
		if rules(level).at("isLgl") != nil {
			format = "decimal"
		}
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(above+1), numeral(min(counts[above]-1, maxItem), format))
	}
	return strings.TrimLeft(label+" ", " "), level
}

func ofLevel(nodes []*node, level int) *node {
	for _, n := range nodes {
		if n.attr("ilvl") == strconv.Itoa(level) {
			return n
		}
	}
	return nil
}

func numeral(n int, format string) string {
	switch {
	case format == "none":
		return ""
	case format == "decimalZero":
		return fmt.Sprintf("%02d", n)
	case n > 0 && strings.HasPrefix(format, "upper"):
		return strings.ToUpper(numeral(n, "lower"+strings.TrimPrefix(format, "upper")))
	case n > 0 && format == "lowerLetter":
		return strings.Repeat(string(rune('a'+(n-1)%26)), (n-1)/26+1)
	case n > 0 && format == "lowerRoman":
		return strings.Repeat("m", n/1000) + romanDigit(n/100%10, "cdm") + romanDigit(n/10%10, "xlc") + romanDigit(n%10, "ivx")
	default:
		return strconv.Itoa(n)
	}
}

// romanDigit writes a digit with the letters for one, five and ten of its place.
func romanDigit(digit int, letters string) string {
	patterns := [...]string{"", "0", "00", "000", "01", "1", "10", "100", "1000", "02"}
	return strings.Map(func(r rune) rune { return rune(letters[r-'0']) }, patterns[digit])
}
