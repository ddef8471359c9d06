package registry

import (
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
)

// ToolReviewer is a [Provider] that knows what its service makes of tools.
type ToolReviewer interface {
	// ReviewTool says how a tool's schema is changed for the service, or why the tool is left out.
	ReviewTool(spec messages.ToolSpec) (mended []string, err error)
	// MaxTools is the most tools that one request may have, or 0 if no limit is known.
	MaxTools() int
}

// ToolNote says that some models don't get a tool as it was written, or have too many.
type ToolNote struct {
	// Tool is empty if the note is about the number of tools.
	Tool   string
	Models []string
	Text   string
	// Mended says that the models still have the tool.
	Mended bool
}

// ToolNotes reviews all tools for all models.
func (r *Registry) ToolNotes() []ToolNote {
	offer := r.Offer(messages.Operator)
	var notes []ToolNote
	// Notes that differ only in their model become one.
	index := map[[2]string]int{}
	add := func(model string, note ToolNote) {
		key := [2]string{note.Tool, note.Text}
		if _, found := index[key]; !found {
			index[key], notes = len(notes), append(notes, note)
		}
		notes[index[key]].Models = append(notes[index[key]].Models, model)
	}
	for _, model := range offer.models {
		reviewer, ok := model.Provider.(ToolReviewer)
		if !ok {
			continue
		}
		for _, tool := range offer.tools {
			mended, err := reviewer.ReviewTool(tool.ToolSpec)
			if err != nil {
				add(model.Name, ToolNote{Tool: tool.Name, Text: err.Error()})
			} else if len(mended) > 0 {
				add(model.Name, ToolNote{Tool: tool.Name, Text: strings.Join(mended, "; "), Mended: true})
			}
		}
		if count, limit := len(offer.tools)+len(r.reserved), reviewer.MaxTools(); limit > 0 && count > limit {
			add(model.Name, ToolNote{Text: fmt.Sprintf(
				"there are %d tools, built-in ones included, and a request may have %d; give sessions fewer with allowedTools", count, limit)})
		}
	}
	return notes
}

// WatchToolNotes calls report with each of the [Registry.ToolNotes], now and
// whenever a change adds one. It replaces any earlier report, which must not change the registry.
func (r *Registry) WatchToolNotes(report func(ToolNote)) {
	r.watch.Lock()
	r.watch.report, r.watch.reported = report, nil
	r.watch.Unlock()
	r.reportToolNotes()
}

func (r *Registry) reportToolNotes() {
	r.watch.Lock()
	defer r.watch.Unlock()
	if r.watch.report == nil {
		return
	}
	notes := r.ToolNotes()
	for _, note := range notes {
		same := func(old ToolNote) bool {
			return old.Tool == note.Tool && old.Text == note.Text && slices.Equal(old.Models, note.Models)
		}
		if !slices.ContainsFunc(r.watch.reported, same) {
			r.watch.report(note)
		}
	}
	r.watch.reported = notes
}
