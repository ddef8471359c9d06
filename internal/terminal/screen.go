package terminal

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
)

// Stdio is the standard streams of a command.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// display is where a conversation appears. It is given only printable text, by
// one goroutine at a time.
type display interface {
	// Stream adds to the answer.
	Stream(text string)
	// Note shows whole lines beside the answer, and Alert those that need attention.
	Note(text string)
	Alert(text string)
	// Echo shows what a person sent.
	Echo(text string)
}

// screen makes text printable and passes it to a display. It is safe for concurrent use.
type screen struct {
	mu      sync.Mutex
	display display
	// midLine says that the answer so far does not end with a line break.
	midLine bool
}

func (s *screen) stream(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text = printable(text); text != "" {
		s.display.Stream(text)
		s.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (s *screen) endLine() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine {
		s.display.Stream("\n")
		s.midLine = false
	}
}

// answer shows whole lines as part of the answer.
func (s *screen) answer(text string) {
	s.endLine()
	s.stream(text)
	s.endLine()
}

func (s *screen) note(format string, args ...any) {
	s.showBeside(display.Note, fmt.Sprintf(format, args...))
}

func (s *screen) alert(format string, args ...any) {
	s.showBeside(display.Alert, fmt.Sprintf(format, args...))
}

// echo shows what the user sent, shortened if it is long.
func (s *screen) echo(text string) {
	const mostLines, mostRunes = 10, 2000
	lines := strings.SplitN(fmt.Sprintf("%.*s", mostRunes, text), "\n", mostLines+1)
	start := strings.Join(lines[:min(len(lines), mostLines)], "\n")
	if rest := len(text) - len(start); rest > 0 {
		start += fmt.Sprintf("\n… and %s more", humanize.Bytes(uint64(rest)))
	}
	s.showBeside(display.Echo, "> "+strings.ReplaceAll(start, "\n", "\n  "))
}

func (s *screen) showBeside(show func(display, string), text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	show(s.display, printable(text))
}

func (s *screen) setDisplay(d display) {
	s.endLine()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.display = d
}

// streams is a display that keeps standard output for the answer alone.
type streams struct {
	out, err io.Writer
	midLine  bool
	// failed is the first error in writing the answer.
	failed error
}

func (s *streams) Stream(text string) {
	if s.failed == nil {
		_, s.failed = io.WriteString(s.out, text)
	}
	s.midLine = !strings.HasSuffix(text, "\n")
}

func (s *streams) Note(text string) {
	if s.midLine {
		text, s.midLine = "\n"+text, false
	}
	fmt.Fprintln(s.err, text)
}

func (s *streams) Alert(text string) { s.Note(text) }

func (s *streams) Echo(text string) { s.Note(text) }
