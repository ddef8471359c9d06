package office

import (
	"regexp"
	"strings"
)

// plainNumber is the format that shows a number as it is stored.
const plainNumber = "@"

var (
	// firstSections matches the parts of a format for positive and for negative numbers.
	firstSections = regexp.MustCompile(`^((?:"[^"]*"|\\.|[^;])*);((?:"[^"]*"|\\.|[^;])*)`)
	// unprinted matches a format's colours, regions and padding.
	unprinted = regexp.MustCompile(`\[[^\]]*\]|[_*].`)
	condition = regexp.MustCompile(`\[[<>=]`)
	colour    = regexp.MustCompile(`(?i)\[(red|blue|green|magenta|cyan|yellow|white|black|color ?\d+)\]`)
	general   = regexp.MustCompile(`(?i)general`)
)

// truthful returns a format that is like code, but whose text can't pass for another number.
func truthful(code string) string {
	// The library ignores conditions, and so would show 500 as "1K".
	if condition.MatchString(code) {
		return plainNumber
	}
	// It also drops a unit that stands beside General.
	if strings.ContainsAny(code, `"\`) {
		code = general.ReplaceAllLiteralString(code, "0.##########")
	}
	sections := firstSections.FindStringSubmatch(code)
	if sections == nil {
		return code
	}
	positive, negative := sections[1], sections[2]
	switch printed := unprinted.ReplaceAllString(negative, ""); {
	case positive == "" || negative == "":
		return plainNumber
	case colour.MatchString(negative) && !strings.ContainsAny(printed, "-−("):
		// Only its colour says that the number is negative.
		return positive + ";-" + colour.ReplaceAllString(negative, "") + code[len(sections[0]):]
	default:
		return code
	}
}
