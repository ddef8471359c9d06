package messages

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Payload is the data of an event: a pointer to one of this package's event types.
//
//sumtype:decl
type Payload interface{ eventType() string }

func (*SessionCreated) eventType() string    { return "session/created" }
func (*SessionUpdated) eventType() string    { return "session/updated" }
func (*SessionRewound) eventType() string    { return "session/rewound" }
func (*InboxAdded) eventType() string        { return "inbox/added" }
func (*InboxEdited) eventType() string       { return "inbox/edited" }
func (*InboxRemoved) eventType() string      { return "inbox/removed" }
func (*InboxHeld) eventType() string         { return "inbox/held" }
func (*TurnStarted) eventType() string       { return "turn/start" }
func (*UserMessage) eventType() string       { return "user/message" }
func (*AssistantMessage) eventType() string  { return "assistant/message" }
func (*AssistantDelta) eventType() string    { return "assistant/delta" }
func (*ToolDelta) eventType() string         { return "tool/delta" }
func (*StepRetried) eventType() string       { return "step/retry" }
func (*StepQueued) eventType() string        { return "step/queued" }
func (*StepResumed) eventType() string       { return "step/resume" }
func (*UsageAdded) eventType() string        { return "usage/added" }
func (*OutputRejected) eventType() string    { return "output/rejected" }
func (*ToolOmitted) eventType() string       { return "tool/omitted" }
func (*ToolCalled) eventType() string        { return "tool/call" }
func (*ToolRetried) eventType() string       { return "tool/retry" }
func (*ToolResult) eventType() string        { return "tool/result" }
func (*TurnEnded) eventType() string         { return "turn/end" }
func (*RunEnded) eventType() string          { return "run/end" }
func (*TimerSet) eventType() string          { return "timer/set" }
func (*TimerFired) eventType() string        { return "timer/fired" }
func (*TimerRemoved) eventType() string      { return "timer/removed" }
func (*QuestionAsked) eventType() string     { return "question/asked" }
func (*QuestionClaimed) eventType() string   { return "question/claimed" }
func (*QuestionAnswered) eventType() string  { return "question/answered" }
func (*CommandRun) eventType() string        { return "command/run" }
func (*CommandDone) eventType() string       { return "command/done" }
func (*GoalChanged) eventType() string       { return "goal/changed" }
func (*PlanChanged) eventType() string       { return "plan/changed" }
func (*CompactionStarted) eventType() string { return "compaction/start" }
func (*CompactionEnded) eventType() string   { return "compaction/end" }
func (*ImagesOmitted) eventType() string     { return "images/omitted" }
func (*MessageOmitted) eventType() string    { return "message/omitted" }
func (*MailSent) eventType() string          { return "mail/sent" }
func (*MailSettled) eventType() string       { return "mail/settled" }
func (*MailReceived) eventType() string      { return "mail/received" }
func (*SubagentQuestions) eventType() string { return "subagent/questions" }
func (*WebhookQueued) eventType() string     { return "webhook/queued" }
func (*WebhookFailed) eventType() string     { return "webhook/failed" }
func (*WebhookResumed) eventType() string    { return "webhook/resume" }
func (*WebhookSettled) eventType() string    { return "webhook/settled" }

// Payloads lists the type of each event's data, by the event's type.
var Payloads = payloadTypes(
	&SessionCreated{}, &SessionUpdated{}, &InboxAdded{}, &InboxEdited{}, &InboxRemoved{},
	&InboxHeld{}, &TurnStarted{}, &UserMessage{}, &AssistantMessage{}, &AssistantDelta{},
	&StepRetried{}, &ToolCalled{}, &ToolResult{}, &TurnEnded{}, &QuestionAsked{},
	&QuestionAnswered{}, &CommandRun{}, &CommandDone{}, &GoalChanged{}, &PlanChanged{},
	&CompactionStarted{}, &CompactionEnded{}, &ImagesOmitted{}, &MessageOmitted{}, &MailSent{},
	&RunEnded{}, &TimerSet{}, &TimerFired{}, &TimerRemoved{},
	&ToolRetried{}, &QuestionClaimed{}, &OutputRejected{}, &SessionRewound{}, &ToolDelta{},
	&WebhookQueued{}, &WebhookFailed{}, &WebhookResumed{}, &WebhookSettled{},
	&MailSettled{}, &MailReceived{}, &SubagentQuestions{}, &StepQueued{}, &StepResumed{}, &UsageAdded{}, &ToolOmitted{},
)

func payloadTypes(payloads ...Payload) map[string]reflect.Type {
	types := make(map[string]reflect.Type, len(payloads))
	for _, payload := range payloads {
		types[payload.eventType()] = reflect.TypeOf(payload).Elem()
	}
	return types
}

// Event is an entry of a session's log. Seq counts from 1 without gaps, and is
// 0 for an event that is only live, such as an [AssistantDelta].
type Event struct {
	Seq  uint64    `json:"seq,omitzero"`
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	Data Payload   `json:"data"`
}

// TypeOf returns the type of the events that carry data, which may be a nil pointer.
func TypeOf(data Payload) string { return data.eventType() }

// IsNewWork reports whether an event gives the model work that a caller asked for.
// A message counts when it is claimed, so that the budget that it refills is there to answer it.
func IsNewWork(data Payload) bool {
	switch data := data.(type) {
	case *UserMessage:
		return data.Source.Person() || data.Source == FromTimer && data.Sender == ""
	case *TurnStarted:
		return data.Retry
	case *GoalChanged:
		return data.ByCaller
	case *CompactionStarted:
		return data.CommandID != ""
	default:
		return false
	}
}

// EndOfRun returns the end of a run if the event is one, or else nil. In the log of a
// version that had no runs, each turn stands for one.
func EndOfRun(data Payload) *RunEnded {
	if turn, ok := data.(*TurnEnded); ok && turn.Run == 0 {
		return &RunEnded{Reason: turn.Reason, Error: turn.Error}
	}
	end, _ := data.(*RunEnded)
	return end
}

// Cited says how an event changes what the log cites: each attachment in content is
// cited delta more times. Every message passes through the inbox, so it is
// counted there and not again when it is claimed.
func Cited(data Payload) (content []Block, delta int) {
	switch data := data.(type) {
	case *InboxAdded:
		return data.Content, 1
	case *InboxRemoved:
		return data.Content, -1
	case *ToolResult:
		return data.Content, 1
	case *TimerSet:
		return data.Content, 1
	case *MailSent:
		return data.Content, 1
	default:
		return nil, 0
	}
}

// NewEvent returns the event that carries data.
func NewEvent(seq uint64, at time.Time, data Payload) Event {
	return Event{Seq: seq, Time: at, Type: data.eventType(), Data: data}
}

// UnmarshalJSON gives Data the Go type that belongs to Type. It leaves Data nil
// for a type that this version does not know.
func (e *Event) UnmarshalJSON(text []byte) error {
	var raw struct {
		Seq  uint64         `json:"seq"`
		Time time.Time      `json:"time"`
		Type string         `json:"type"`
		Data jsontext.Value `json:"data"`
	}
	if err := Unmarshal(text, &raw); err != nil {
		return err
	}
	*e = Event{Seq: raw.Seq, Time: raw.Time, Type: raw.Type, Data: newPayload(raw.Type)}
	if e.Data == nil {
		return nil
	}
	return Unmarshal(raw.Data, e.Data)
}

func newPayload(eventType string) Payload {
	goType, known := Payloads[eventType]
	if !known {
		return nil
	}
	payload, _ := reflect.TypeAssert[Payload](reflect.New(goType))
	return payload
}

// Record is an event that was encoded once, to be stored and served as it is.
type Record struct {
	Seq  uint64
	Type string
	// JSON is the whole [Event], on one line.
	JSON []byte
}

// Record encodes the event.
func (e Event) Record() (Record, error) {
	text, err := Marshal(&e)
	return Record{Seq: e.Seq, Type: e.Type, JSON: text}, err
}

// Record gives what [Event.Record] would for the piece, without reflection. Most events that a host sends are these.
func (d *AssistantDelta) Record(at time.Time) Record {
	text := append(make([]byte, 0, 144+len(d.Text)+len(d.Reasoning)), `{"time":"`...)
	text = append(at.AppendFormat(text, time.RFC3339Nano), `","type":"`...)
	text = append(text, d.eventType()...)
	text = strconv.AppendInt(append(text, `","data":{"turn":`...), int64(d.Turn), 10)
	text = strconv.AppendInt(append(text, `,"step":`...), int64(d.Step), 10)
	text = strconv.AppendInt(append(text, `,"attempt":`...), int64(d.Attempt), 10)
	text = strconv.AppendInt(append(text, `,"offset":`...), int64(d.Offset), 10)
	// The only error is for invalid UTF-8, which has been replaced.
	if d.Text != "" {
		text, _ = jsontext.AppendQuote(append(text, `,"text":`...), d.Text)
	}
	if d.Reasoning != "" {
		text, _ = jsontext.AppendQuote(append(text, `,"reasoning":`...), d.Reasoning)
	}
	return Record{Type: d.eventType(), JSON: append(text, "}}"...)}
}

// ErrUnknownEvent is for a record whose type this version does not know.
var ErrUnknownEvent = errors.New("unknown type")

// Event decodes the record.
func (r Record) Event() (Event, error) {
	// With Data set beforehand, one pass is enough.
	type plain Event
	event := plain{Data: newPayload(r.Type)}
	if event.Data == nil {
		return Event{}, fmt.Errorf("event %d has the %w %.80q", r.Seq, ErrUnknownEvent, r.Type)
	}
	if err := Unmarshal(r.JSON, &event); err != nil {
		return Event{}, fmt.Errorf("event %d is damaged: %w", r.Seq, err)
	}
	return Event(event), nil
}
