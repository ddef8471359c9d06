package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error is one thing that is wrong with a config file.
type Error struct {
	File string
	Line int
	// Key is dotted, such as "models.main.api". It is empty for broken syntax.
	Key     string
	Problem string
}

func (e *Error) Error() string {
	if e.Key == "" {
		return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Problem)
	}
	return fmt.Sprintf("%s:%d: %s %s", e.File, e.Line, e.Key, e.Problem)
}

// key is the path of a table or a value.
type key []string

func (k key) at(name string) key { return append(slices.Clip(k), name) }

func (k key) String() string {
	names := make([]string, len(k))
	for i, name := range k {
		if names[i] = name; !bareKey.MatchString(name) {
			names[i] = fmt.Sprintf("%+.80q", name)
		}
	}
	return strings.Join(names, ".")
}

// document is a config file's text, which knows where each key stands and
// gathers what is wrong.
type document struct {
	path     string
	text     []byte
	entries  []entry
	problems []*Error
}

// entry is a table's header, or a key with its value.
type entry struct {
	key  key
	line int
}

// readText reads a file as UTF-8, or as its byte-order mark says.
func readText(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), raw)
	return text, err
}

func newDocument(path string, text []byte) *document {
	d := &document{path: path, text: text}
	var parser unstable.Parser
	var table key
	for parser.Reset(text); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			d.index(&parser, table, node)
		} else {
			table = d.index(&parser, nil, node)
		}
	}
	return d
}

// index notes where a node stands, with all that it holds, and returns its key.
func (d *document) index(parser *unstable.Parser, k key, node *unstable.Node) key {
	line := 0
	for parts := node.Key(); parts.Next(); {
		k, line = k.at(string(parts.Node().Data)), parser.Shape(parts.Node().Raw).Start.Line
	}
	d.entries = append(d.entries, entry{k, line})
	if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
		for members := node.Value().Children(); members.Next(); {
			d.index(parser, k, members.Node())
		}
	}
	return k
}

// line is where a key first stands or, if it is missing, the nearest table above it.
func (d *document) line(k key) int {
	for ; len(k) > 0; k = k[:len(k)-1] {
		for _, e := range d.entries {
			if len(e.key) >= len(k) && slices.Equal(e.key[:len(k)], k) {
				return e.line
			}
		}
	}
	return 1
}

func (d *document) fail(k key, format string, args ...any) {
	d.failAt(d.line(k), k, fmt.Sprintf(format, args...))
}

func (d *document) failAt(line int, k key, problem string) {
	d.problems = append(d.problems, &Error{File: d.path, Line: line, Key: k.String(), Problem: problem})
}

// err joins the problems, in the order of their lines.
func (d *document) err() error {
	slices.SortStableFunc(d.problems, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	errs := make([]error, len(d.problems))
	for i, problem := range d.problems {
		errs[i] = problem
	}
	return errors.Join(errs...)
}

// decode fills in f. Keys are checked here, and not by the decoder's strict mode,
// which ignores letter case and can't say which keys there are.
func (d *document) decode(f *file) {
	if err := toml.Unmarshal(d.text, new(map[string]any)); err != nil {
		d.failSyntax(err)
		return
	}
	var unknown key
	for _, e := range d.entries {
		if unknown != nil && len(e.key) >= len(unknown) && slices.Equal(e.key[:len(unknown)], unknown) {
			continue
		}
		if table, depth := typeAt(e.key); depth < len(e.key) && table.Kind() == reflect.Struct && !isValue(table) {
			unknown = e.key[:depth+1]
			d.failAt(e.line, unknown, "is not a setting; choose from: "+strings.Join(keysOf(table), ", "))
		}
	}
	if err := toml.Unmarshal(d.text, f); err != nil && len(d.problems) == 0 {
		d.failValue(err)
	}
}

func position(err error) (line, column int) {
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		return located.Position()
	}
	return 1, 1
}

func (d *document) failSyntax(err error) {
	line, column := position(err)
	problem := fmt.Sprintf("%s (column %d)", strings.TrimPrefix(err.Error(), "toml: "), column)
	text := bytes.Split(d.text, []byte("\n"))[line-1]
	for _, h := range hints {
		if h.applies(text) {
			problem += "; " + h.advice
			break
		}
	}
	d.failAt(line, nil, problem)
}

// failValue says what the key on the line at fault takes.
func (d *document) failValue(err error) {
	line, _ := position(err)
	var k key
	for _, e := range d.entries {
		if e.line <= line {
			k = e.key
		}
	}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok && len(located.Key()) > 0 {
		k = key(located.Key())
	}
	want, depth := typeAt(k)
	d.failAt(line, k[:depth], "must be "+describe(want))
}
