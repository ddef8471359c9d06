// Package editor keeps a line of input at the bottom of a terminal while output
// scrolls above it, in the terminal's own scrollback. It knows nothing of sessions.
//
// A paste is never sent by its own line breaks, and arrives unchanged apart from
// their form. Text that the editor is given to show must be free of control characters.
package editor

import (
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// typeAhead is how many inputs may wait. Past it, Enter leaves the line where it is.
const typeAhead = 256

// Input is a line that a person entered, or files that they dropped.
type Input struct {
	Text string
	// Steer says that the line was entered with Alt or Ctrl held.
	Steer bool
	Files []string
}

// Config describes an editor.
type Config struct {
	In  io.Reader
	Out *os.File
	// Commands are the words that Tab completes at the start of a line.
	Commands []string
	// Dropped returns the files that a paste names, or nil if it is text.
	Dropped func(paste string) []string
}

// Editor owns a terminal until it is closed. The methods that show text are for
// one goroutine at a time.
type Editor struct {
	out        *os.File
	program    *tea.Program
	inputs     chan Input
	interrupts chan struct{}
	closed     chan error
	// row is the part of the answer that has not filled a row yet.
	row    string
	status statusMsg
}

// Start takes over the terminal.
func Start(config Config) *Editor {
	e := &Editor{out: config.Out, inputs: make(chan Input, typeAhead), interrupts: make(chan struct{}, 1), closed: make(chan error, 1)}
	e.program = tea.NewProgram(newModel(config, e.inputs, e.interrupts),
		tea.WithInput(config.In), tea.WithOutput(config.Out), tea.WithoutSignalHandler())
	go func() {
		last, err := e.program.Run()
		if m, ok := last.(*model); ok {
			m.endInput()
		}
		e.closed <- err
	}()
	return e
}

// Inputs is closed at Ctrl-D, or when the terminal is lost.
func (e *Editor) Inputs() <-chan Input { return e.inputs }

// Interrupts has each Ctrl-C that did not just clear the line. It overtakes inputs that wait.
func (e *Editor) Interrupts() <-chan struct{} { return e.interrupts }

// SetStatus shows a line under the input. While busy, Ctrl-C spares what is typed.
func (e *Editor) SetStatus(text string, busy bool) {
	if status := (statusMsg{text, busy}); status != e.status {
		e.status = status
		e.program.Send(status)
	}
}

// Stream adds to the answer. Each row scrolls up once it is full.
func (e *Editor) Stream(text string) {
	// Wrapping drops the spaces at the end, which the next piece needs.
	text = e.row + text
	words := strings.TrimRight(text, " \t")
	rows := e.wrap(words)
	e.row = rows[len(rows)-1] + text[len(words):]
	e.program.Send(rowMsg(""))
	e.print(rows[:len(rows)-1], nil)
	e.program.Send(rowMsg(e.row))
}

// Note shows faint lines, above a row of the answer that is not full yet.
func (e *Editor) Note(text string) { e.print(e.wrap(text), ansi.Style{}.Faint()) }

// Alert shows bold lines, below all of the answer so far.
func (e *Editor) Alert(text string) {
	if e.row != "" {
		e.Stream("\n")
	}
	e.print(e.wrap(text), ansi.Style{}.Bold())
}

// Echo shows a person's own lines, set off from what came before.
func (e *Editor) Echo(text string) { e.Alert("\n" + text) }

func (e *Editor) wrap(text string) []string {
	width, _, _ := term.GetSize(int(e.out.Fd()))
	return strings.Split(ansi.Wrap(strings.ReplaceAll(text, "\t", "    "), width, ""), "\n")
}

// print goes row by row, since the renderer can't insert more than a screenful at once.
func (e *Editor) print(rows []string, style ansi.Style) {
	for _, row := range rows {
		// A style also keeps an empty row from being skipped.
		e.program.Println(ansi.ResetStyle + style.Styled(row))
	}
}

// Close gives the terminal back.
func (e *Editor) Close() error {
	e.program.Send(closeMsg{})
	return <-e.closed
}
