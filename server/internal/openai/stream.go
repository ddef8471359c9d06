package openai

import (
	"context"
	"io"
	"maps"
	"slices"
	"strconv"

	"troupe"
	"troupe/messages"
	"troupe/server/internal/gate"
)

type streamParams struct {
	gate.SessionPath
	IncludeObfuscation bool `query:"include_obfuscation"`
}

func checkObfuscation(asked bool) error {
	return never("include_obfuscation", asked, "events have no padding")
}

func streamRoutes(g *gate.Gate) {
	handle(g, "GET /sessions/{id}/events", "events", func(c *gate.Call, p *streamParams) error {
		if err := checkObfuscation(p.IncludeObfuscation); err != nil {
			return err
		}
		session, err := outline(c.Context(), c.Tenant, p.ID)
		if err != nil {
			return err
		}
		return serveStream(c, session, (*stream).join)
	})
}

// streamFirstTurn sends a session's events from its creation to the end of its first run.
func streamFirstTurn(c *gate.Call, created *messages.Session) error {
	return serveStream(c, created, func(s *stream) error {
		s.oneTurn = true
		s.emitSession("created")
		return nil
	})
}

// stream turns the events of a session into those of the API, for one connection.
//
// It subscribes to the top-level session alone. A subagent's log is read whenever its
// parent's shows that there is news, so all events come in an order that makes sense.
type stream struct {
	tenant *troupe.Tenant
	// ctx is for reads, which a heartbeat must not interrupt.
	ctx     context.Context
	root    *thread
	threads map[string]*thread
	session sessionObject
	usage   messages.Usage

	// quiet is set while the stream catches up with what happened before it was opened.
	quiet bool
	// oneTurn ends the stream with the session's run, and over says that it has.
	oneTurn, over bool

	out []messages.Record
	err error
	// Each event's id is that of its cause and a count, so it is the same on every connection.
	cause string
	count int
}

// serveStream follows a session from the moment of its outline. begin may emit what comes first.
func serveStream(c *gate.Call, session *messages.Session, begin func(*stream) error) error {
	subscription, err := c.Tenant.Subscribe(c.Context(), session.ID, session.Seq)
	if err != nil {
		return err
	}
	defer subscription.Close()
	s := &stream{tenant: c.Tenant, ctx: c.Request.Context(), threads: map[string]*thread{}, usage: treeUsage(session)}
	s.root, err = s.addThread(session, session, session.Seq)
	if err != nil {
		return err
	}
	s.session = describeSession(s.tenant, session, &s.root.agent)
	s.setCause(session.ID, session.Seq, "open")
	if err := begin(s); err != nil {
		return err
	}
	c.Stream(func(ctx context.Context) ([]messages.Record, error) { return s.next(ctx, subscription) })
	return nil
}

// join reads the run that is under way, if any, and then says what the session does or waits for.
func (s *stream) join() error {
	session := s.root.session
	if session.Run == nil {
		return nil
	}
	s.quiet, s.root.seq = true, session.Run.Seq-1
	err := s.root.readThrough(session.Seq)
	s.quiet = false
	s.setCause(session.ID, session.Seq, "open")
	s.emitStatus()
	return err
}

func (s *stream) next(ctx context.Context, subscription *troupe.Subscription) ([]messages.Record, error) {
	for len(s.out) == 0 && s.err == nil {
		if s.over {
			return nil, io.EOF
		}
		records, err := subscription.Next(ctx)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			if !s.over && s.err == nil {
				s.fail(s.root.apply(record))
			}
		}
	}
	out := s.out
	s.out = nil
	if len(out) > 0 {
		return out, nil
	}
	return nil, s.err
}

// fail ends the stream, once what came before the error has been sent.
func (s *stream) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *stream) setCause(sessionID string, seq uint64, detail string) {
	s.cause, s.count = messages.ItemID(sessionID, "evt", seq)+"_"+detail, 0
}

// emit queues an event whose fields, beside its type and id, are those of a struct.
func (s *stream) emit(eventType string, fields any) {
	if s.quiet {
		return
	}
	rest, err := messages.Marshal(fields)
	if err != nil {
		s.fail(err)
		return
	}
	s.count++
	text := make([]byte, 0, len(rest)+len(eventType)+len(s.cause)+32)
	text = append(append(append(append(text, `{"type":"`...), eventType...), `","event_id":"`...), s.cause...)
	text = append(append(strconv.AppendInt(text, int64(s.count), 10), `",`...), rest[1:]...)
	s.out = append(s.out, messages.Record{Type: eventType, JSON: text})
}

func (s *stream) emitSession(what string) {
	s.session.Usage = showUsage(s.usage)
	s.emit("agent.session."+what, &struct {
		Session *sessionObject `json:"session"`
	}{&s.session})
}

// emitStatus says what the whole tree does or waits for.
func (s *stream) emitStatus() {
	s.session.RequiredActions = nil
	for _, id := range slices.Sorted(maps.Keys(s.threads)) {
		s.session.RequiredActions = append(s.session.RequiredActions, s.threads[id].actions...)
	}
	switch {
	case len(s.session.RequiredActions) > 0:
		s.session.Status = statusRequiresAction
	case s.root.current.Seq != 0:
		s.session.Status = statusInProgress
	default:
		s.session.Status = statusIdle
	}
	s.emitSession(s.session.Status)
}

// follow catches up with a subagent. task is its first message if it has just been started.
func (s *stream) follow(id string, task []messages.Block) error {
	child, err := s.tenant.Outline(s.ctx, id)
	t := s.threads[id]
	if err == nil && t == nil {
		t, err = s.meet(&child, task)
	}
	if err == nil {
		err = t.readThrough(child.Seq)
	}
	if messages.CodeOf(err) != messages.SessionNotFound {
		return err
	}
	// The subagent was refused, or has been deleted with its questions.
	delete(s.threads, id)
	if t != nil && len(t.actions) > 0 {
		s.emitStatus()
	}
	return nil
}

// meet begins with a new subagent's first event, and with the latest run of any other.
func (s *stream) meet(child *messages.Session, task []messages.Block) (*thread, error) {
	after := child.SettingsSeqs[0]
	if task != nil {
		s.setCause(child.ID, after, "")
		s.emit("agent.session.subagent.created", struct {
			Subagent subagentObject `json:"subagent"`
		}{describeSubagent(s.root.session, child, task)})
		return s.addThread(s.root.session, child, after)
	}
	for run, err := range s.tenant.Runs(s.ctx, child.ID, 0, true) {
		if err != nil {
			return nil, err
		}
		after = max(after, run.Seq-1)
		break
	}
	return s.addThread(s.root.session, child, after)
}

// followAsker catches up with a descendant whose questions have changed, and first with those above it.
func (s *stream) followAsker(id string) error {
	child, err := s.tenant.Outline(s.ctx, id)
	if err == nil && child.ParentID != s.root.session.ID {
		err = s.followAsker(child.ParentID)
	}
	if err != nil && messages.CodeOf(err) != messages.SessionNotFound {
		return err
	}
	var task []messages.Block
	if parent := s.threads[child.ParentID]; parent != nil {
		task = parent.tasks[id]
	}
	return s.follow(id, task)
}
