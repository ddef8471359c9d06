package conversation

import (
	"cmp"
	"slices"
	"strings"

	"troupe/messages"
)

// Live is a [Fold] of events as they happen, with the reply that is streaming. It keeps only
// the messages that can still change, so it is as small at the end of a long log as at its start.
type Live struct {
	fold Fold
	// from is as in [messages.Progress], and held is the size of the records behind it.
	from uint64
	held int

	draft   draft
	turn    int
	inTurn  bool
	end     *messages.TurnEnded
	resting bool
}

// NewLive returns a view that may begin anywhere in a session's log.
func NewLive(sessionID string) *Live { return &Live{fold: Fold{SessionID: sessionID}} }

// moves lists the types of event that a Live needs beside those of the fold.
var moves = []string{
	messages.TypeOf(&messages.AssistantDelta{}), messages.TypeOf(&messages.ToolDelta{}), messages.TypeOf(&messages.StepRetried{}),
	messages.TypeOf(&messages.RunEnded{}), messages.TypeOf(&messages.SessionCreated{}),
}

// Apply takes in the next record, whether stored or only live.
func (l *Live) Apply(record messages.Record) error {
	folds := kinds[record.Type] != ignored
	if !folds && !slices.Contains(moves, record.Type) {
		return nil
	}
	event, err := record.Event()
	if err != nil {
		return err
	}
	if folds {
		l.markChanged(event.Seq)
		l.held += len(record.JSON)
		l.fold.Apply(event)
	}
	switch data := event.Data.(type) {
	case *messages.AssistantDelta:
		extend(&l.draft.reasoning, data.Offset, data.Reasoning)
		extend(&l.draft.text, data.Offset, data.Text)
	case *messages.ToolDelta:
		extend(&l.draft.call(data).arguments, data.Offset, data.Arguments)
	case *messages.AssistantMessage, *messages.StepRetried:
		l.draft = draft{}
	case *messages.TurnStarted:
		l.turn, l.inTurn, l.end, l.resting = data.Turn, true, nil, false
	case *messages.UserMessage:
		l.turn, l.inTurn = data.Turn, true
	case *messages.TurnEnded:
		// A turn from before there were runs has no run/end after it.
		l.draft, l.turn, l.inTurn, l.end, l.resting = draft{}, data.Turn, false, data, data.Run == 0
	case *messages.SessionRewound:
		l.markChanged(data.Seq)
		l.end = nil
	case *messages.RunEnded, *messages.SessionCreated:
		// A fork's log lacks the end of its last run.
		l.resting = true
	default:
		// The fold has taken it.
	}
	return nil
}

func (l *Live) markChanged(seq uint64) {
	if len(l.fold.Messages) > 0 {
		seq = min(seq, l.fold.Messages[0].Seq)
	}
	l.from = min(cmp.Or(l.from, seq), seq)
}

// Full reports whether as much waits for [Live.Take] as a page may hold.
func (l *Live) Full() bool { return l.held > maxPageBytes }

// CallsModel reports whether a turn is open and waits for no tool.
func (l *Live) CallsModel() bool { return l.inTurn && !l.fold.hasOpenCall() }

// Take returns what has changed since it was last called, without Questions. It shares nothing that a later event changes.
func (l *Live) Take() messages.Progress {
	progress := messages.Progress{From: l.from, Draft: l.draft.blocks(), Turn: l.turn, End: l.end, Resting: l.resting}
	if l.from == 0 {
		return progress
	}
	progress.Messages, l.from, l.held = l.fold.Messages, 0, 0
	// A result goes to the last reply, and a turn's end to the last message.
	keep := max(len(progress.Messages)-1, 0)
	for open := l.fold.hasOpenCall(); open && progress.Messages[keep].Role != messages.RoleAssistant; {
		keep--
	}
	l.fold.Messages = slices.Clone(progress.Messages[keep:])
	if len(l.fold.Messages) > 0 {
		l.fold.Messages[0].Content = slices.Clone(l.fold.Messages[0].Content)
	}
	return progress
}

// draft gathers the deltas of one attempt.
type draft struct {
	reasoning, text strings.Builder
	calls           []*draftCall
}

type draftCall struct {
	index     int
	id, name  string
	arguments strings.Builder
}

func (d *draft) call(delta *messages.ToolDelta) *draftCall {
	for _, call := range slices.Backward(d.calls) {
		if call.index == delta.Index {
			return call
		}
	}
	d.calls = append(d.calls, &draftCall{index: delta.Index, id: delta.CallID, name: delta.Name})
	return d.calls[len(d.calls)-1]
}

// extend skips what it has already: a subscription that moves to another node starts the reply over.
func extend(text *strings.Builder, offset int, piece string) {
	if known := text.Len() - offset; known >= 0 && known < len(piece) {
		text.WriteString(piece[known:])
	}
}

func (d *draft) blocks() (content []messages.Block) {
	if d.reasoning.Len() > 0 {
		content = append(content, messages.Block{Type: messages.BlockReasoning, Text: d.reasoning.String()})
	}
	if d.text.Len() > 0 {
		content = append(content, messages.Text(d.text.String()))
	}
	for _, call := range d.calls {
		content = append(content, messages.Block{Type: messages.BlockToolCall, CallID: call.id, Name: call.name, Arguments: call.arguments.String()})
	}
	return content
}
