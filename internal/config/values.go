package config

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// hints explain broken syntax by what its line holds.
var hints = []struct {
	applies func(line []byte) bool
	advice  string
}{
	{func(line []byte) bool { return !utf8.Valid(line) || bytes.Contains(line, []byte{0}) }, "save the file as UTF-8"},
	{regexp.MustCompile(`[“”„‘’]`).Match, `write straight quotes (") in place of curly ones`},
	{regexp.MustCompile(`[^\P{Z} ]|\p{Cf}`).Match, "the line has a no-break space or an invisible character; type it again"},
	{regexp.MustCompile(`\r.`).Match, "end lines with LF or CRLF, not CR alone"},
	{regexp.MustCompile(`".*\\`).Match, "put a path with backslashes in single quotes"},
	{regexp.MustCompile(`=\s*[^\s"'\[{]*[^\s\d"'\[{]`).Match, "text, durations and sizes go in quotes"},
}

// The types of value refuse zero, which stands for a key that was left out.
type (
	count    int
	size     int
	duration time.Duration
)

var errValue = errors.New("invalid value")

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 0, 0)
	return positive(c, count(n), err)
}

func (s *size) UnmarshalText(text []byte) error {
	// The parser drops commas, which would make 15 MB of "1,5 MB".
	n, err := humanize.ParseBytes(strings.NewReplacer("_", "", ",", "?").Replace(strings.TrimSpace(string(text))))
	if n > math.MaxInt32 {
		return errValue
	}
	return positive(s, size(n), err)
}

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.Join(strings.Fields(string(text)), ""))
	return positive(d, duration(parsed), err)
}

func positive[T count | size | duration](to *T, value T, err error) error {
	if *to = value; err != nil || value <= 0 {
		return errValue
	}
	return nil
}

var descriptions = map[reflect.Type]string{
	reflect.TypeFor[count]():    "a whole number above 0",
	reflect.TypeFor[size]():     `a size above 0 and below 2 GiB, such as "32 MiB"`,
	reflect.TypeFor[duration](): `a duration above 0, such as "500ms", "30s" or "1h"`,
	reflect.TypeFor[int]():      "a whole number",
	reflect.TypeFor[bool]():     "true or false",
	reflect.TypeFor[string]():   "text in quotes",
	reflect.TypeFor[[]string](): `a list of texts, such as ["a", "b"]`,
}

func isValue(t reflect.Type) bool { return descriptions[t] != "" }

func describe(t reflect.Type) string {
	if isValue(t) {
		return descriptions[t]
	}
	return "a table, under a header in single brackets"
}

// typeAt follows a key through [file] as far as it leads, and says how far that is.
func typeAt(k key) (t reflect.Type, depth int) {
	for t = reflect.TypeFor[file](); depth < len(k); depth++ {
		next := member(t, k[depth])
		if next == nil {
			break
		}
		if t = next; t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	return t, depth
}

func member(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Tag.Get("toml") == name {
				return field.Type
			}
		}
	}
	return nil
}

func keysOf(table reflect.Type) (keys []string) {
	for field := range table.Fields() {
		keys = append(keys, field.Tag.Get("toml"))
	}
	return keys
}
