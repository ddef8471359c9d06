package openai

import (
	"slices"
	"strconv"
	"strings"

	"troupe/messages"
)

// draft is the reasoning or the text of a reply, from its first piece until it is done.
type draft struct {
	kind                *draftKind
	turn, step, attempt int
	// at has the fields of each of its events.
	at   PartEvent
	text strings.Builder
	// status is empty until the reply has been logged.
	status string
}

// draftKind has the words in which the events of reasoning and of text differ.
type draftKind struct{ part, partEvent, textEvent string }

var (
	thoughtKind = &draftKind{"summary_text", "agent.session.turn.reasoning_summary_part.", "agent.session.turn.reasoning_summary_text."}
	speechKind  = &draftKind{"output_text", "agent.session.turn.content_part.", "agent.session.turn.output_text."}
)

// PartEvent has the fields of every event about an item's one part.
type PartEvent struct {
	TurnEvent
	ItemID       string `json:"item_id"`
	OutputIndex  int    `json:"output_index"`
	ContentIndex *int   `json:"content_index,omitzero"`
	SummaryIndex *int   `json:"summary_index,omitzero"`
}

type partChange struct {
	PartEvent
	Part content `json:"part"`
	// Status is null unless the part was cut short.
	Status *string `json:"status"`
}

func (t *thread) slot(kind *draftKind) **draft {
	if kind == thoughtKind {
		return &t.thought
	}
	return &t.speech
}

func (t *thread) itemOf(d *draft, status string, phase *string, parts ...content) identified {
	if d.kind == thoughtKind {
		return t.reasoning(d.turn, d.step, status, parts...)
	}
	return t.text(d.turn, d.step, status, phase, parts...)
}

// open returns the draft of a step, and announces it if it is new.
func (t *thread) open(kind *draftKind, turn, step, attempt int) *draft {
	slot := t.slot(kind)
	if *slot != nil {
		return *slot
	}
	d := &draft{kind: kind, turn: turn, step: step, attempt: attempt}
	item := t.itemOf(d, statusInProgress, nil)
	d.at = PartEvent{TurnEvent: t.inTurn(), ItemID: item.id(), OutputIndex: t.nextOutput(), ContentIndex: new(0)}
	if kind == thoughtKind {
		d.at.ContentIndex, d.at.SummaryIndex = nil, new(0)
	}
	t.emitItem("added", &d.at.OutputIndex, item)
	t.stream.emit(kind.partEvent+"added", &partChange{PartEvent: d.at, Part: textContent(kind.part, "")})
	*slot = d
	return d
}

// grow sends what a draft does not yet have of a piece that begins at offset.
func (t *thread) grow(d *draft, offset int, piece string) {
	known := d.text.Len() - offset
	if known < 0 || known >= len(piece) {
		return
	}
	d.text.WriteString(piece[known:])
	t.stream.emit(d.kind.textEvent+"delta", &struct {
		*PartEvent
		Delta string `json:"delta"`
	}{&d.at, piece[known:]})
}

func (t *thread) finish(d *draft, text, status string, phase *string) {
	*t.slot(d.kind) = nil
	done := partChange{PartEvent: d.at, Part: textContent(d.kind.part, text)}
	if status == statusIncomplete {
		done.Status = &status
	}
	t.stream.emit(d.kind.textEvent+"done", &struct {
		*PartEvent
		Text string `json:"text"`
	}{&d.at, text})
	t.stream.emit(d.kind.partEvent+"done", &done)
	t.emitItem("done", &d.at.OutputIndex, t.itemOf(d, status, phase, done.Part))
}

// finishSpeech ends the text of a logged reply, once it is known whether that is its run's last. end is as for [answer].
func (t *thread) finishSpeech(end *messages.RunEnded) {
	if d := t.speech; d != nil && d.status != "" {
		text, phase := answer(d.text.String(), end)
		t.finish(d, text, d.status, phase)
	}
}

// dropUnfinished ends the drafts of an attempt that failed as incomplete and empty, since their text is no part of the conversation.
func (t *thread) dropUnfinished() {
	for _, d := range []*draft{t.thought, t.speech} {
		if d != nil && d.status == "" {
			t.finish(d, "", statusIncomplete, new("commentary"))
		}
	}
}

func (t *thread) onDelta(delta *messages.AssistantDelta) {
	kind, piece, letter := speechKind, delta.Text, "t"
	if piece == "" {
		kind, piece, letter = thoughtKind, delta.Reasoning, "r"
	}
	t.stream.setCause(t.session.ID, t.seq, letter+strconv.Itoa(delta.Offset)+"-"+strconv.Itoa(len(piece))+"_")
	t.finishSpeech(nil)
	if d := *t.slot(kind); d != nil && (d.turn != delta.Turn || d.step != delta.Step || d.attempt != delta.Attempt) {
		t.dropUnfinished()
	}
	t.grow(t.open(kind, delta.Turn, delta.Step, delta.Attempt), delta.Offset, piece)
}

// onReply sends what the drafts lack of a logged reply, which is all of it for a subagent.
func (t *thread) onReply(reply *messages.Message) {
	t.finishSpeech(nil)
	thought, speech := joined(reply, messages.BlockReasoning), joined(reply, messages.BlockText)
	if thought != "" {
		t.finish(t.complete(thoughtKind, reply, thought), thought, statusOf(reply), nil)
	}
	if speech != "" {
		t.complete(speechKind, reply, speech)
	}
	t.dropUnfinished()
	if slices.ContainsFunc(reply.Content, func(block messages.MessageBlock) bool { return block.Type == messages.BlockToolCall }) {
		t.finishSpeech(nil)
	}
}

// complete gives a draft the text that was logged.
func (t *thread) complete(kind *draftKind, reply *messages.Message, text string) *draft {
	d := t.open(kind, reply.Turn, reply.Step, 0)
	if strings.HasPrefix(text, d.text.String()) {
		t.grow(d, 0, text)
	} else {
		d.text.Reset()
		d.text.WriteString(text)
	}
	d.status = statusOf(reply)
	return d
}
