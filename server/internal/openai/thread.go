package openai

import (
	"slices"

	"troupe/internal/conversation"
	"troupe/messages"
)

// thread is a stream's place in the log of the session or of one subagent.
type thread struct {
	*author
	stream *stream
	// seq is that of the last stored event that it has seen.
	seq uint64
	// current is the run that is under way. Without one, its Seq is 0.
	current messages.Run
	// fold holds the latest reply, which the results of its calls complete.
	fold conversation.Fold
	// outputs counts the run's output items. calls has the index among them of each call that has been announced.
	outputs int
	calls   map[string]int
	// thought and speech are the reasoning and the text of a reply, until they are done.
	thought, speech *draft
	actions         []requiredAction
	// tasks has the first message of each child that is being started. mail has the seqs of the mail that gives children work.
	tasks map[string][]messages.Block
	mail  []uint64
}

func (s *stream) addThread(root, session *messages.Session, after uint64) (*thread, error) {
	by, err := newAuthor(s.ctx, s.tenant, root, session)
	if err != nil {
		return nil, err
	}
	s.threads[session.ID] = &thread{author: by, stream: s, seq: after, fold: conversation.Fold{SessionID: session.ID}}
	return s.threads[session.ID], nil
}

func (t *thread) isRoot() bool { return t.session.ParentID == "" }

// readThrough applies the stored events up to a seq.
func (t *thread) readThrough(last uint64) error {
	for t.seq < last {
		records, _, err := t.stream.tenant.Events(t.stream.ctx, t.session.ID, messages.EventsRequest{After: t.seq, Before: last + 1})
		if err != nil || len(records) == 0 {
			return err
		}
		for _, record := range records {
			if err := t.apply(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// unused are the types of common events that say nothing to this API, and so are not decoded.
var unused = []string{messages.TypeOf(&messages.InboxAdded{}), messages.TypeOf(&messages.ToolDelta{})}

func (t *thread) apply(record messages.Record) error {
	t.seq = max(t.seq, record.Seq)
	if slices.Contains(unused, record.Type) {
		return nil
	}
	event, err := record.Event()
	if err != nil {
		return err
	}
	if delta, ok := event.Data.(*messages.AssistantDelta); ok {
		t.onDelta(delta)
		return nil
	}
	s := t.stream
	s.setCause(t.session.ID, t.seq, "")
	s.session.LastActiveAt = max(s.session.LastActiveAt, event.Time.Unix())
	switch data := event.Data.(type) {
	case *messages.TurnStarted:
		t.startRun(event)
	case *messages.UserMessage:
		t.onUserMessage(event)
	case *messages.AssistantMessage:
		t.count(data.Usage)
		t.fold.Messages, t.calls = t.fold.Messages[:0], nil
		t.fold.Apply(event)
		t.onReply(&t.fold.Messages[0])
	case *messages.UsageAdded:
		t.count(data.Usage)
	case *messages.CompactionEnded:
		t.count(data.Usage)
	case *messages.StepRetried, *messages.TurnEnded:
		t.dropUnfinished()
	case *messages.ToolCalled:
		// A client runs a function as soon as it is announced, so that waits for the question.
		if !t.isFunction(data.Name) {
			t.announceCall(data.CallID)
		}
	case *messages.QuestionAsked:
		t.onQuestion(messages.Question(*data))
	case *messages.QuestionAnswered:
		t.actions = slices.DeleteFunc(t.actions, func(action requiredAction) bool { return action.questionID == data.QuestionID })
		s.emitStatus()
	case *messages.ToolResult:
		t.fold.Apply(event)
		t.onResult(data.CallID)
	case *messages.RunEnded:
		t.endRun(event, data)
	case *messages.SessionUpdated:
		return t.readSettings()
	default:
		return t.onFamilyNews(event)
	}
	return nil
}

// count leaves out what the session's outline already had.
func (t *thread) count(usage messages.Usage) {
	if !t.stream.quiet {
		t.stream.usage = t.stream.usage.Plus(usage)
	}
}

func (t *thread) readSettings() error {
	s := t.stream
	session, err := s.tenant.Outline(s.ctx, t.session.ID)
	if err != nil {
		return err
	}
	t.agent, err = s.tenant.Definition(s.ctx, &session)
	if t.isRoot() {
		s.session = describeSession(s.tenant, &session, &t.agent)
	}
	return err
}

// onFamilyNews reads a child's log when this one shows that the child has been given work, has sent word, or has questions.
func (t *thread) onFamilyNews(event messages.Event) error {
	switch data := event.Data.(type) {
	case *messages.MailSent:
		if data.Kind == messages.MailStart {
			if t.tasks == nil {
				t.tasks = map[string][]messages.Block{}
			}
			t.tasks[data.To] = data.Content
		}
		if data.Kind == messages.MailStart || data.Kind == messages.MailMessage {
			t.mail = append(t.mail, event.Seq)
		}
	case *messages.MailSettled:
		if i := slices.Index(t.mail, data.Seq); i >= 0 {
			task := t.tasks[data.To]
			t.mail = slices.Delete(t.mail, i, i+1)
			delete(t.tasks, data.To)
			return t.stream.follow(data.To, task)
		}
	case *messages.MailReceived:
		if data.Kind == messages.MailReport || data.Kind == messages.MailNotice || data.Kind == messages.MailStatus {
			return t.stream.follow(data.From, t.tasks[data.From])
		}
	case *messages.SubagentQuestions:
		return t.stream.followAsker(data.SessionID)
	default:
	}
	return nil
}

// TurnEvent has the fields of every event in a turn.
type TurnEvent struct {
	SessionID string `json:"session_id"`
	TurnID    string `json:"turn_id"`
}

func (t *thread) inTurn() TurnEvent { return TurnEvent{t.stream.session.ID, t.turnID()} }

type turnChange struct {
	TurnEvent
	Turn *turnObject `json:"turn"`
	// Usage is present once the turn has ended.
	Usage *usageObject `json:"usage,omitzero"`
}

func (t *thread) startRun(event messages.Event) {
	if t.current.Seq != 0 {
		return
	}
	t.current.RunStart, t.run, t.outputs = messages.RunStart{Seq: event.Seq, StartedAt: event.Time}, event.Seq, 0
	turn := showTurn(t.session, t.current)
	turn.Status = statusInProgress
	change := &turnChange{TurnEvent: t.inTurn(), Turn: &turn}
	t.stream.emit("agent.session.turn.created", change)
	if t.isRoot() {
		t.stream.emitStatus()
	}
	t.stream.emit("agent.session.turn.in_progress", change)
}

func (t *thread) endRun(event messages.Event, end *messages.RunEnded) {
	s := t.stream
	t.finishSpeech(end)
	t.current.End, t.current.EndedAt = end, event.Time
	turn := showTurn(t.session, t.current)
	if turn.Error != nil && t.isRoot() {
		s.emit("error", struct {
			SessionID string      `json:"session_id"`
			Error     errorObject `json:"error"`
		}{s.session.ID, errorObject{Message: turn.Error.Message, Type: "server_error", Code: turn.Error.Code}})
	}
	s.emit("agent.session.turn."+turn.Status, &turnChange{t.inTurn(), &turn, turn.Usage})
	t.current, t.fold.Messages, t.calls = messages.Run{}, nil, nil
	if t.isRoot() {
		s.emitStatus()
		s.over = s.oneTurn
	}
}

type itemChange struct {
	TurnEvent
	// OutputIndex is null for an item that the agent was given.
	OutputIndex *int       `json:"output_index"`
	Item        identified `json:"item"`
}

func (t *thread) emitItem(change string, index *int, item identified) {
	t.stream.emit("agent.session.turn.item."+change, &itemChange{t.inTurn(), index, item})
}

func (t *thread) nextOutput() int {
	t.outputs++
	return t.outputs - 1
}

func (t *thread) onUserMessage(event messages.Event) {
	alone := conversation.Fold{SessionID: t.session.ID}
	alone.Apply(event)
	t.emitItem("added", nil, t.received(&alone.Messages[0]))
}

// findCall returns the latest reply and the index of one of its calls, or nil.
func (t *thread) findCall(callID string) (*messages.Message, int) {
	for i := range t.fold.Messages {
		reply := &t.fold.Messages[i]
		if index := slices.IndexFunc(reply.Content, func(block messages.MessageBlock) bool { return block.CallID == callID }); index >= 0 {
			return reply, index
		}
	}
	return nil, 0
}

func (t *thread) announceCall(callID string) {
	reply, block := t.findCall(callID)
	if _, announced := t.calls[callID]; announced || reply == nil {
		return
	}
	if t.calls == nil {
		t.calls = map[string]int{}
	}
	t.calls[callID] = t.nextOutput()
	t.emitItem("added", new(t.calls[callID]), t.call(reply, block))
}

func (t *thread) onQuestion(question messages.Question) {
	if question.Kind == messages.AskTool && !t.isFunction(question.Name) {
		// The stream is behind, and the session has dropped the function since.
		t.agent.Tools = append(slices.Clip(t.agent.Tools), messages.ToolSpec{Name: question.Name})
	}
	if question.Kind == messages.AskTool || !t.isFunction(question.Name) {
		t.announceCall(question.CallID)
	}
	t.actions = append(t.actions, actionFor(question, t.turnID()))
	t.stream.emitStatus()
}

// onResult finishes a call. A function call that was never asked for, such as one with bad arguments, is only ever done.
func (t *thread) onResult(callID string) {
	reply, block := t.findCall(callID)
	if reply == nil {
		return
	}
	index, announced := t.calls[callID]
	if !announced {
		index = t.nextOutput()
	}
	t.emitItem("done", &index, t.call(reply, block))
	if t.isFunction(reply.Content[block].Name) {
		t.emitItem("added", nil, t.output(reply, block))
	}
}
