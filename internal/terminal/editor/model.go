package editor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

const (
	// inputRows is how tall the input grows before it scrolls.
	inputRows = 6
	// longPaste is the size past which even one pasted line is shown as a label.
	longPaste = 500
)

type (
	rowMsg    string
	closeMsg  struct{}
	statusMsg struct {
		text string
		busy bool
	}
)

// model is the bottom of the screen: the answer's last row, the input and the status.
type model struct {
	config     Config
	inputs     chan<- Input
	interrupts chan<- struct{}

	area   textarea.Model
	width  int
	row    string
	status statusMsg
	// hint replaces the status until the next key.
	hint string
	// history ends with the line that is being written; recalled is the place in it.
	history  []string
	recalled int
	// pastes holds pairs of a label and its text. A text area would turn the text's
	// tabs into spaces, and cut it if it is long.
	pastes        []string
	ended, closed bool
}

func newModel(config Config, inputs chan<- Input, interrupts chan<- struct{}) *model {
	area := textarea.New()
	area.ShowLineNumbers, area.DynamicHeight, area.MaxHeight, area.MaxWidth = false, true, inputRows, 0
	// Without a limit of its own, the content would stop at MaxHeight.
	area.MaxContentHeight = 10_000
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("ctrl+j", "shift+enter"))
	area.KeyMap.Paste.SetEnabled(false)
	area.SetStyles(textarea.Styles{Cursor: textarea.CursorStyle{Blink: true}})
	area.SetVirtualCursor(false)
	area.SetPromptFunc(len("> "), func(info textarea.PromptInfo) string {
		if info.LineNumber == 0 {
			return "> "
		}
		return "  "
	})
	area.SetHeight(1)
	area.Focus()
	return &model{config: config, inputs: inputs, interrupts: interrupts, area: area, history: []string{""}}
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width = msg.Width
		m.area.SetWidth(msg.Width)
	case rowMsg:
		m.row = string(msg)
	case statusMsg:
		m.status = msg
	case closeMsg:
		m.closed, cmd = true, tea.Quit
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	}
	return m, cmd
}

func (m *model) press(msg tea.KeyPressMsg) (cmd tea.Cmd) {
	m.hint = ""
	switch name, empty := msg.String(), m.area.Value() == ""; {
	case name == "enter", name == "alt+enter", name == "ctrl+enter":
		m.enter(name != "enter")
	case name == "ctrl+c" && !empty && !m.status.busy:
		m.area.Reset()
	case name == "ctrl+c":
		select {
		case m.interrupts <- struct{}{}:
		default:
		}
	case name == "ctrl+d" && empty:
		m.endInput()
	case name == "ctrl+z":
		return tea.Suspend
	case name == "tab":
		m.complete()
	case name == "up" && m.area.Line() == 0 && m.area.LineInfo().RowOffset == 0:
		m.recall(m.recalled - 1)
	case name == "down" && m.onLastRow():
		m.recall(m.recalled + 1)
	default:
		m.area, cmd = m.area.Update(msg)
	}
	return cmd
}

func (m *model) onLastRow() bool {
	line := m.area.LineInfo()
	return m.area.Line() == m.area.LineCount()-1 && line.RowOffset == line.Height-1
}

// offer queues an input without blocking. Its reader also waits for the screen, so
// blocking here could deadlock.
func (m *model) offer(input Input) bool {
	if m.ended {
		return false
	}
	select {
	case m.inputs <- input:
		return true
	default:
		m.hint = "too many lines wait; try again in a moment"
		return false
	}
}

func (m *model) endInput() {
	if !m.ended {
		m.ended = true
		close(m.inputs)
	}
}

func (m *model) enter(steer bool) {
	line := m.area.Value()
	if !m.offer(Input{Text: strings.NewReplacer(m.pastes...).Replace(line), Steer: steer}) {
		return
	}
	if m.history[len(m.history)-1] = line; line != "" {
		m.history = append(m.history, "")
	}
	m.recalled = len(m.history) - 1
	m.area.Reset()
}

func (m *model) recall(place int) {
	if place < 0 || place >= len(m.history) {
		return
	}
	if m.recalled == len(m.history)-1 {
		m.history[m.recalled] = m.area.Value()
	}
	m.recalled = place
	m.area.SetValue(m.history[place])
}

func (m *model) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	// After /attach, the path is the command's argument.
	if files := m.config.Dropped(text); files != nil && !strings.HasPrefix(m.area.Value(), "/attach") {
		m.offer(Input{Files: files})
		return
	}
	if len(text) > longPaste || strings.ContainsFunc(text, unicode.IsControl) {
		size := fmt.Sprintf("%d bytes", len(text))
		if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; lines > 1 {
			size = fmt.Sprintf("%d lines", lines)
		}
		label := fmt.Sprintf("[paste %d: %s]", len(m.pastes)/2+1, size)
		m.pastes, text = append(m.pastes, label, text), label
	}
	m.area, _ = m.area.Update(tea.PasteMsg{Content: text})
}

func (m *model) complete() {
	start := strings.ToLower(m.area.Value())
	matches := slices.DeleteFunc(slices.Clone(m.config.Commands), func(name string) bool { return !strings.HasPrefix(name, start) })
	if len(matches) == 1 {
		m.area.SetValue(matches[0] + " ")
	} else {
		m.hint = strings.Join(matches, " ")
	}
}

func (m *model) View() tea.View {
	if m.closed {
		return tea.NewView("")
	}
	status := ansi.Truncate("  "+cmp.Or(m.hint, m.status.text), m.width, "…")
	view := tea.NewView(ansi.Truncate(m.row, m.width, "") + "\n" + m.area.View() + "\n" + ansi.Style{}.Faint().Styled(status))
	if view.Cursor = m.area.Cursor(); view.Cursor != nil {
		view.Cursor.Y++
	}
	return view
}
