package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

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

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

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

// document holds a config file's text, the line of each key, and the errors found so far.
type document struct {
	path     string
	text     []byte
	lines    map[string]int
	problems []*Error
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
	d := &document{path: path, text: text, lines: map[string]int{}}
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

// index records the lines of a node and its children, and returns its key.
func (d *document) index(parser *unstable.Parser, k key, node *unstable.Node) key {
	for parts := node.Key(); parts.Next(); {
		if k = k.at(string(parts.Node().Data)); d.find(k) == 0 {
			d.lines[k.String()] = parser.Shape(parts.Node().Raw).Start.Line
		}
	}
	if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
		for members := node.Value().Children(); members.Next(); {
			d.index(parser, k, members.Node())
		}
	}
	return k
}

// find returns the line where a key first appears, or 0.
func (d *document) find(k key) int { return d.lines[k.String()] }

// fail records an error at a key's line or, if the key is missing, at its table's line.
func (d *document) fail(k key, format string, args ...any) {
	line := 0
	for above := k; line == 0 && len(above) > 0; above = above[:len(above)-1] {
		line = d.find(above)
	}
	d.problems = append(d.problems, &Error{File: d.path, Line: line, Key: k.String(), Problem: fmt.Sprintf(format, args...)})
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

// decode fills in f. It checks keys and values first, since the decoder's strict
// mode ignores letter case, stops at the first bad value and speaks of Go's types.
func (d *document) decode(f *file) {
	var tree map[string]any
	if err := toml.Unmarshal(d.text, &tree); err != nil {
		d.failSyntax(err)
		return
	}
	if d.check(nil, reflect.TypeFor[file](), tree); len(d.problems) > 0 {
		return
	}
	if err := toml.Unmarshal(d.text, f); err != nil {
		d.failSyntax(err)
	}
}

// hint explains broken syntax by what its line holds.
type hint struct {
	applies func(line []byte) bool
	advice  string
}

var hints = []hint{
	{func(line []byte) bool { return !utf8.Valid(line) || bytes.Contains(line, []byte{0}) }, "save the file as UTF-8"},
	{regexp.MustCompile(`[“”„‘’]`).Match, `write straight quotes (") in place of curly ones`},
	{regexp.MustCompile(`[^\P{Z} ]|\p{Cf}`).Match, "the line has a no-break space or an invisible character; type it again"},
	{regexp.MustCompile(`\r.`).Match, "end lines with LF or CRLF, not CR alone"},
	{regexp.MustCompile(`".*\\`).Match, "put a path with backslashes in single quotes"},
	{regexp.MustCompile(`^[^=]*=\s*[^\s"'\[{]*[^\s\d_"'\[{]`).Match, "text, durations and sizes go in quotes"},
}

func (d *document) failSyntax(err error) {
	line, column := 1, 1
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column = located.Position()
	}
	problem := fmt.Sprintf("%s (column %d)", strings.TrimPrefix(err.Error(), "toml: "), column)
	text := bytes.Split(d.text, []byte("\n"))[line-1]
	if i := slices.IndexFunc(hints, func(h hint) bool { return h.applies(text) }); i >= 0 {
		problem += "; " + hints[i].advice
	}
	d.problems = append(d.problems, &Error{File: d.path, Line: line, Problem: problem})
}
