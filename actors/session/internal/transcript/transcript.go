// Package transcript keeps a session's conversation, and turns it into requests
// that fit a model. It decides what becomes a note and where a compaction cuts, but
// emits nothing: its caller logs those decisions, and [Transcript.Apply] folds them.
package transcript

import (
	"cmp"
	"maps"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
	"troupe/registry"
)

// Transcript is the conversation as requests need it: a summary of what was
// compacted, and the entries since.
type Transcript struct {
	Summary string  `json:",omitempty"`
	Entries []Entry `json:",omitempty"`
	// SummaryThrough is the last event that the summary covers, and Gaps are what rewinds have taken out since.
	SummaryThrough uint64 `json:",omitzero"`
	Gaps           []Gap  `json:",omitempty"`
	// Reported is the size of the context, by the provider's count, up to and
	// including the reply at the event ReportedAt.
	Reported   int
	ReportedAt uint64
	// CachedBy names the model of the last reply, if its provider said that it cached the request.
	CachedBy string `json:",omitempty"`
	// Instructed holds each change of the instructions, oldest first.
	Instructed []Instructed `json:",omitempty"`
	// Earlier holds the latest attachments that were compacted away, and Forgot says that
	// there were more. HasFiles says that the conversation has ever had a file.
	Earlier          []messages.Ref `json:",omitempty"`
	Forgot, HasFiles bool           `json:",omitzero"`
	// Omitted holds, by attachment id, the images that some model gets notes for.
	Omitted map[string][]Omitted `json:",omitempty"`
	// OmittedTools holds the tools that some model's provider refuses, and SummaryFiltered
	// names the models whose provider refuses the summary.
	OmittedTools    []OmittedTool `json:",omitempty"`
	SummaryFiltered []string      `json:",omitempty"`
	// PersonAnswered says that the next result holds a person's words.
	PersonAnswered bool `json:",omitzero"`
}

// OmittedTool is one version of a tool that a model does without.
type OmittedTool struct{ Model, Name, Digest string }

// Entry is a user's message or, without a Source, a reply with its results. No
// cut between entries can part a call from its result.
type Entry struct {
	Seq     uint64
	Source  messages.Source `json:",omitempty"`
	Sender  string          `json:",omitempty"`
	Origin  string          `json:",omitempty"`
	Content []messages.Block
	// Results are in the order of the calls. One without content is still open.
	Results []CallResult `json:",omitempty"`
	// TooLarge names the models that get a note in place of this message.
	TooLarge []string `json:",omitempty"`
	// Filtered names those whose provider refuses the message, or a reply's results, and
	// ReplyFiltered those whose provider refuses the reply itself.
	Filtered      []string `json:",omitempty"`
	ReplyFiltered []string `json:",omitempty"`
}

// CallResult is a tool's result in the transcript.
type CallResult struct {
	CallID  string
	Content []messages.Block `json:",omitempty"`
	IsError bool             `json:",omitzero"`
	// Whole says that it holds a person's words, which no request cuts.
	Whole bool `json:",omitzero"`
}

// Omitted says that a model gets a note for an image wherever it occurs before
// the event Seq. The same bytes, sent again, are tried again.
type Omitted struct {
	Model  string
	Reason messages.Omission
	Seq    uint64
}

// IsReply reports whether the model wrote the entry.
func (e *Entry) IsReply() bool { return e.Source == "" }

func (e *Entry) open() bool {
	return slices.ContainsFunc(e.Results, func(result CallResult) bool { return len(result.Content) == 0 })
}

// HeldBytes counts the text that the transcript holds.
func (t *Transcript) HeldBytes() int {
	n := len(t.Summary)
	for i := range t.Entries {
		entry := &t.Entries[i]
		n += blocks.HeldBytes(entry.Content)
		for _, result := range entry.Results {
			n += blocks.HeldBytes(result.Content)
		}
	}
	return n
}

// Apply folds the next event.
func (t *Transcript) Apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.UserMessage:
		content := flagImitation(blocks.Without(data.Content, blocks.IsBlankText))
		t.Entries = append(t.Entries, Entry{Seq: event.Seq, Source: data.Source, Sender: data.Sender, Content: content})
		t.HasFiles = t.HasFiles || blocks.HasFiles(content)
	case *messages.AssistantMessage:
		t.addReply(event.Seq, data)
	case *messages.ToolResult:
		t.addResult(data)
	case *messages.SessionRewound:
		t.rewind(Gap{data.Seq, event.Seq})
	case *messages.ImagesOmitted:
		if t.Omitted == nil {
			t.Omitted = map[string][]Omitted{}
		}
		for _, id := range data.AttachmentIDs {
			t.Omitted[id] = append(t.Omitted[id], Omitted{data.Model, data.Reason, event.Seq})
		}
	case *messages.MessageOmitted:
		switch i, found := t.index(data.Seq); {
		case data.Seq == 0:
			t.SummaryFiltered = append(t.SummaryFiltered, data.Model)
		case !found:
		case data.Reply:
			t.Entries[i].ReplyFiltered = append(t.Entries[i].ReplyFiltered, data.Model)
		case data.Filtered:
			t.Entries[i].Filtered = append(t.Entries[i].Filtered, data.Model)
		default:
			t.Entries[i].TooLarge = append(t.Entries[i].TooLarge, data.Model)
		}
	case *messages.ToolOmitted:
		t.OmittedTools = append(t.OmittedTools, OmittedTool{data.Model, data.Name, data.Digest})
	case *messages.QuestionAnswered:
		t.PersonAnswered = data.Kind != messages.AskTool && !messages.Blank(data.Text)
	case *messages.CompactionEnded:
		if data.Error == nil {
			t.replace(data)
		}
	default:
	}
}

// addReply keeps what a provider would take back. The log has the reply as it came.
func (t *Transcript) addReply(seq uint64, message *messages.AssistantMessage) {
	if !message.Estimated {
		t.Reported, t.ReportedAt = int(message.Usage.InputTokens+message.Usage.OutputTokens), seq
		t.CachedBy = ""
		if message.Usage.CachedTokens > 0 || message.Usage.CacheWriteTokens > 0 {
			t.CachedBy = message.Model
		}
	}
	if !SaysSomething(message.Content) {
		return
	}
	entry := Entry{Seq: seq, Origin: message.Origin, Content: blocks.Without(message.Content, blocks.IsBlankText)}
	if slices.ContainsFunc(entry.Content, blocks.IsCall) {
		entry.Content = slices.Clone(entry.Content)
	}
	for i := range entry.Content {
		if call := &entry.Content[i]; blocks.IsCall(*call) {
			call.Arguments, _ = blocks.Arguments(call.Arguments)
			if !registry.IsToolName(call.Name) {
				call.Name = "invalid_tool_name"
			}
			entry.Results = append(entry.Results, CallResult{CallID: call.CallID})
		}
	}
	t.Entries = append(t.Entries, entry)
}

func (t *Transcript) addResult(result *messages.ToolResult) {
	content := flagImitation(blocks.Without(result.Content, blocks.IsBlankText))
	switch {
	case len(content) == 0:
		content = blocks.Textf("(no output)")
	case result.IsError && blocks.TextBytes(content) == 0:
		content = append(blocks.Textf("(no message)"), content...)
	}
	t.HasFiles = t.HasFiles || blocks.HasFiles(content)
	results := t.Entries[t.lastReply()].Results
	i := slices.IndexFunc(results, func(r CallResult) bool { return r.CallID == result.CallID })
	results[i].Content, results[i].IsError, results[i].Whole = content, result.IsError, t.PersonAnswered
	t.PersonAnswered = false
}

func (t *Transcript) index(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(t.Entries, seq, func(entry Entry, seq uint64) int { return cmp.Compare(entry.Seq, seq) })
}

// AwaitsReply reports whether the conversation ends with a message or a tool's result.
func (t *Transcript) AwaitsReply() bool {
	if len(t.Entries) == 0 {
		return t.Summary != ""
	}
	last := &t.Entries[len(t.Entries)-1]
	return !last.IsReply() || len(last.Results) > 0
}

// lastReply returns the index of the last reply, or -1.
func (t *Transcript) lastReply() int {
	i := len(t.Entries) - 1
	for i >= 0 && !t.Entries[i].IsReply() {
		i--
	}
	return i
}

func (t *Transcript) replace(compaction *messages.CompactionEnded) {
	var kept, replaced []Entry
	remaining := map[string]bool{}
	for _, entry := range t.Entries {
		if entry.Seq > compaction.Through || slices.Contains(compaction.Keep, entry.Seq) {
			kept = append(kept, entry)
			for _, id := range entry.imageIDs() {
				remaining[id] = true
			}
		} else {
			replaced = append(replaced, entry)
		}
	}
	t.remember(replaced)
	t.Summary, t.Entries, t.Reported, t.ReportedAt = compaction.Summary, kept, 0, 0
	t.SummaryThrough = max(t.SummaryThrough, compaction.Through, compaction.Covers)
	t.Gaps = slices.DeleteFunc(t.Gaps, func(gap Gap) bool { return gap.Through <= t.SummaryThrough })
	t.SummaryFiltered, t.CachedBy = nil, ""
	t.forgetInstructions(compaction.Through)
	maps.DeleteFunc(t.Omitted, func(id string, _ []Omitted) bool { return !remaining[id] })
}

func (t *Transcript) calls() int {
	n := 0
	for i := range t.Entries {
		n += len(t.Entries[i].Results)
	}
	return n
}

// omitted reports whether an event has made a note of the image in the entry at seq.
func (t *Transcript) omitted(model, id string, seq uint64, reason messages.Omission) bool {
	return slices.ContainsFunc(t.Omitted[id], func(o Omitted) bool {
		return o.Model == model && o.Reason == reason && o.Seq > seq
	})
}

// Unseen returns the messages that have come since the last reply.
func (t *Transcript) Unseen() []Entry { return t.Entries[t.lastReply()+1:] }
