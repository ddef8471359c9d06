package config

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// These are above 0 in a file, so 0 stands for a key that was left out.
type (
	count int
	size  int
	// largeSize is a size that may be 2 GiB or more.
	largeSize int64
	duration  time.Duration
)

// dollars may be 0, so a key that may be left out is a pointer to it.
type dollars float64

// policies is one text for all of a server's tools, or a table of texts by tool.
type policies any

// schema is a JSON Schema, as a table or as JSON in a text.
type schema any

func (s *size) UnmarshalText(text []byte) error {
	var n largeSize
	err := n.UnmarshalText(text)
	*s = size(min(n, math.MaxInt))
	return err
}

func (s *largeSize) UnmarshalText(text []byte) error {
	// The parser drops commas, which would make 15 MB of "1,5 MB".
	n, err := humanize.ParseBytes(strings.ReplaceAll(strings.TrimSpace(string(text)), ",", "?"))
	*s = largeSize(min(n, math.MaxInt64))
	return err
}

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.Join(strings.Fields(string(text)), ""))
	*d = duration(parsed)
	return err
}

// shape says which of TOML's values a field of [file] takes.
type shape struct {
	description string
	takes       func(value any) bool
}

var shapes = map[reflect.Type]shape{
	reflect.TypeFor[count]():     {"a whole number above 0, without quotes", isCount},
	reflect.TypeFor[size]():      {`a size above 0 and below 2 GiB, such as "32 MiB"`, isSize},
	reflect.TypeFor[largeSize](): {`a size above 0, such as "10 GiB"`, func(value any) bool { return bytesOf(value) > 0 }},
	reflect.TypeFor[duration]():  {`a duration above 0, such as "500ms", "30s" or "1h"`, isDuration},
	reflect.TypeFor[dollars]():   {"a number of dollars that is not negative, without quotes, such as 2.5", isDollars},
	reflect.TypeFor[int]():       {"a whole number, without quotes", is[int64]},
	reflect.TypeFor[bool]():      {"true or false, without quotes", is[bool]},
	reflect.TypeFor[string]():    {"text in quotes", is[string]},
	reflect.TypeFor[[]string]():  {`a list of texts, such as ["a", "b"]`, isTexts},
	reflect.TypeFor[policies]():  {`"ask", "ask-user", "allow", or a table such as { read_file = "allow" }`, isPolicies},
	reflect.TypeFor[schema]():    {"a table, or JSON in quotes", func(value any) bool { return is[string](value) || is[map[string]any](value) }},
	reflect.TypeFor[any]():       {"anything", is[any]},
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func isCount(value any) bool {
	n, _ := value.(int64)
	return n > 0
}

func isDollars(value any) bool {
	whole, isWhole := value.(int64)
	fraction, isFraction := value.(float64)
	return isWhole && whole >= 0 || isFraction && fraction >= 0
}

func isSize(value any) bool {
	n := bytesOf(value)
	return n > 0 && n <= math.MaxInt32
}

// bytesOf returns 0 for a value that is no size.
func bytesOf(value any) int64 {
	n, _ := value.(int64)
	if text, ok := value.(string); ok {
		if s := new(largeSize); s.UnmarshalText([]byte(text)) == nil {
			n = int64(*s)
		}
	}
	return n
}

func isDuration(value any) bool {
	text, _ := value.(string)
	var d duration
	return d.UnmarshalText([]byte(text)) == nil && d > 0
}

func isTexts(value any) bool {
	list, ok := value.([]any)
	return ok && !slices.ContainsFunc(list, func(item any) bool { return !is[string](item) })
}

func isPolicies(value any) bool {
	if table, ok := value.(map[string]any); ok {
		return isTexts(slices.Collect(maps.Values(table)))
	}
	return is[string](value)
}

// check compares a value and its members with the Go type that it will be decoded into.
func (d *document) check(k key, t reflect.Type, value any) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if shape, plain := shapes[t]; plain {
		if !shape.takes(value) {
			d.fail(k, "must be %s", shape.description)
		}
		return
	}
	if t.Kind() == reflect.Slice {
		list, ok := value.([]any)
		if !ok {
			d.fail(k, "must be a list of tables, each under a header in double brackets")
		}
		for _, item := range list {
			d.check(k, t.Elem(), item)
		}
		return
	}
	table, ok := value.(map[string]any)
	if !ok {
		d.fail(k, "must be a table, under a header in single brackets")
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if t.Kind() == reflect.Map {
			d.check(k.at(name), t.Elem(), table[name])
		} else if i := slices.Index(keysOf(t), name); i >= 0 {
			d.check(k.at(name), t.Field(i).Type, table[name])
		} else {
			d.fail(k.at(name), "is not a setting; choose from: %s", strings.Join(keysOf(t), ", "))
		}
	}
}

func keysOf(table reflect.Type) (keys []string) {
	for field := range table.Fields() {
		keys = append(keys, field.Tag.Get("toml"))
	}
	return keys
}
