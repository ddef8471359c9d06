package attachment

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"troupe/messages"
)

const (
	maxPattern = 1000
	// A longer line than shownBytes is shown only from beforeBytes before its match.
	shownBytes  = 600
	beforeBytes = 200
	// longLine is the length from which the search of one line must be able to stop halfway.
	longLine = 64 << 10
)

// search lists the lines that match, with where they are, until the answer is full.
func (r *reading) search(ctx context.Context) (string, error) {
	if len(r.query.Pattern) > maxPattern {
		return "", messages.Invalid("the pattern has over %d bytes", maxPattern)
	}
	pattern, err := regexp.Compile("(?i)" + r.query.Pattern)
	if err != nil {
		return "", messages.Invalid(`%v; to find the characters themselves, put \Q before them`, err)
	}
	var answer strings.Builder
	// line and offset are those of the byte counted.
	counted, line, offset := r.start, 1+lineBreaks(r.text[r.origin:r.start]), r.query.Offset
	for at, end := r.start, -1; at < len(r.text) && ctx.Err() == nil; {
		if end < at {
			end = at + lineLength(r.text[at:])
		}
		from, to, found := shownMatch(ctx, pattern, r.text[at:end])
		if !found {
			at = r.nextLine(end)
			continue
		}
		from, to = at+from, at+to
		line, offset, counted = line+lineBreaks(r.text[counted:from]), offset+utf8.RuneCount(r.text[counted:from]), from
		if answer.Len() > readBytes-2*shownBytes {
			return answer.String() + fmt.Sprintf("[There are more matches. To go on, repeat this with offset %d.]", offset), nil
		}
		fmt.Fprintf(&answer, "%sline %d, offset %d: %s\n", r.pageOf(from), line, offset, r.excerpt(from, to, end))
		at = to
		if to == end {
			at = r.nextLine(end)
		}
	}
	if answer.Len() == 0 {
		return fmt.Sprintf("Nothing in %s matches%s.", r.scope(), r.pictureCaveat()), ctx.Err()
	}
	return answer.String() + fmt.Sprintf("[These are all the matches in %s%s.]", r.scope(), r.pictureCaveat()), ctx.Err()
}

// shownMatch returns the part of a line to show for its first match.
func shownMatch(ctx context.Context, pattern *regexp.Regexp, line []byte) (from, to int, found bool) {
	var match []int
	if len(line) < longLine {
		match = pattern.FindIndex(line)
	} else {
		match = pattern.FindReaderIndex(&stoppable{ctx, bytes.NewReader(line)})
	}
	if match == nil || len(line) <= shownBytes {
		return 0, len(line), match != nil
	}
	from = characterStart(line, max(match[0]-beforeBytes, 0))
	to = characterStart(line, min(from+shownBytes, len(line)))
	// The search goes on from to, so a match that lies across it would be lost. It is shown whole.
	for _, other := range pattern.FindAllIndex(line[from:min(to+beforeBytes, len(line))], -1) {
		if from+other[0] < to {
			to = max(to, characterStart(line, from+other[1]))
		}
	}
	return from, to, true
}

// excerpt marks where it is only a part of its line, which ends at end.
func (r *reading) excerpt(from, to, end int) string {
	text := string(r.text[from:to])
	if from > 0 && r.text[from-1] != '\n' && r.text[from-1] != '\r' {
		text = "…" + text
	}
	if to < end {
		text += "…"
	}
	return text
}

func (r *reading) pageOf(at int) string {
	if len(r.Pages) == 0 {
		return ""
	}
	return fmt.Sprintf("page %d, ", sort.Search(len(r.Pages), func(i int) bool { return r.Pages[i].Start > at }))
}

func (r *reading) pictureCaveat() string {
	for _, page := range r.Pages {
		if page.Picture != nil && page.Start >= r.origin && page.Start < len(r.text) {
			return ", but pages that are given as pictures can't be searched"
		}
	}
	return ""
}

// A line ends in a line feed, a carriage return, or both.
func lineLength(text []byte) int {
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
		return end
	}
	return len(text)
}

func lineBreaks(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}

func (r *reading) nextLine(end int) int {
	if bytes.HasPrefix(r.text[end:], []byte("\r\n")) {
		return end + 2
	}
	return end + 1
}

// stoppable ends a text early when its context ends.
type stoppable struct {
	ctx context.Context
	*bytes.Reader
}

func (s *stoppable) ReadRune() (rune, int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return s.Reader.ReadRune()
}
