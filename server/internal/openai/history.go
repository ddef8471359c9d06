package openai

import (
	"cmp"
	"iter"
	"slices"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type historyParams struct {
	gate.SessionPath
	Paging
}

func historyRoutes(g *gate.Gate) {
	for path, owner := range map[string]string{"/sessions/{id}": "", "/sessions/{id}/subagents/{subagent}": "subagent-"} {
		handle(g, "GET "+path+"/items", owner+"items", withHistory((*history).listItems))
		handle(g, "GET "+path+"/turns", owner+"turns", withHistory((*history).listTurns))
		handle(g, "GET "+path+"/turns/{turn}", owner+"turn", withHistory((*history).getTurn))
		handle(g, "GET "+path+"/turns/{turn}/items", owner+"turn-items", withHistory((*history).listItems))
	}
}

// history reads the runs of a session or of one of its subagents.
type history struct {
	call          *gate.Call
	root, session *messages.Session
	paging        Paging
	// turn is the seq at which the run starts that the path names, or 0.
	turn uint64
}

func withHistory(answer func(*history) error) func(*gate.Call, *historyParams) error {
	return func(c *gate.Call, p *historyParams) error {
		root, err := outline(c.Context(), c.Tenant, p.ID)
		if err != nil {
			return err
		}
		h, owner := &history{call: c, root: root, session: root, paging: p.Paging}, c.Request.PathValue("subagent")
		if id := c.Request.PathValue("turn"); id != "" {
			session, seq, ok := messages.ParseItemID(id, turnKind)
			if !ok || seq == 0 || owner != "" && session != owner {
				return notFound("turn", id)
			}
			h.turn = seq
			// A subagent's turn belongs to the session too.
			if session != root.ID {
				owner = session
			}
		}
		if owner != "" {
			h.session, err = subagentOf(c, root.ID, owner)
		}
		if err != nil {
			return err
		}
		return answer(h)
	}
}

// runs yields the runs in the order of the page, beginning with the one that starts at from unless that is 0.
// It fails if there is no such run. A subagent that is a fork has none of its parent's.
func (h *history) runs(from uint64, missing error) iter.Seq2[messages.Run, error] {
	return func(yield func(messages.Run, error) bool) {
		found := from == 0
		for run, err := range h.call.Tenant.Runs(h.call.Context(), h.session.ID, from, h.paging.latestFirst()) {
			if err == nil && h.session != h.root && run.Seq < h.session.SettingsSeqs[0] {
				continue
			}
			found = true
			if !yield(run, err) || h.turn != 0 {
				return
			}
		}
		if !found {
			yield(messages.Run{}, missing)
		}
	}
}

func (h *history) noSuchTurn() error { return notFound("turn", turnID(h.session.ID, h.turn)) }

func (h *history) getTurn() (err error) {
	var run messages.Run
	for run, err = range h.runs(h.turn, h.noSuchTurn()) {
		break
	}
	if err != nil {
		return err
	}
	return send(h.call, showTurn(h.session, run))
}

func (h *history) listTurns() error {
	session, after, ok := messages.ParseItemID(h.paging.After, turnKind)
	if h.paging.After != "" && (!ok || after == 0 || session != h.session.ID) {
		return h.paging.unknownCursor()
	}
	return sendPage(h.call, h.paging, func(yield func(turnObject, error) bool) {
		for run, err := range h.runs(after, h.paging.unknownCursor()) {
			if (err != nil || run.Seq != after) && !yield(showTurn(h.session, run), err) {
				return
			}
		}
	})
}

func (h *history) listItems() error {
	from, missing := h.turn, h.noSuchTurn()
	if h.paging.After != "" {
		from, missing = runOfItem(h.session.ID, h.paging.After), h.paging.unknownCursor()
		if from == 0 || from != cmp.Or(h.turn, from) {
			return missing
		}
	}
	by, err := newAuthor(h.call.Context(), h.call.Tenant, h.root, h.session)
	if err != nil {
		return err
	}
	order := h.following
	if h.paging.latestFirst() {
		order = h.preceding
	}
	return sendPage(h.call, h.paging, func(yield func(identified, error) bool) {
		cursor := h.paging.After
		for run, err := range h.runs(from, missing) {
			if err != nil {
				yield(nil, err)
				return
			}
			for item, err := range order(h.items(by, run), cursor) {
				if !yield(item, err) {
					return
				}
			}
			cursor = ""
		}
	})
}

type items = iter.Seq2[identified, error]

// items yields those of a run in order. It holds a reply back until the next, or the run's end, shows whether it is the last.
func (h *history) items(by *author, run messages.Run) items {
	return func(yield func(identified, error) bool) {
		by.run = run.Seq
		var held []messages.Message
		flush := func(end *messages.RunEnded) bool {
			for i := range held {
				if slices.ContainsFunc(by.items(&held[i], end), func(item identified) bool { return !yield(item, nil) }) {
					return false
				}
			}
			held = held[:0]
			return true
		}
		for message, err := range h.call.Tenant.RunMessages(h.call.Context(), h.session.ID, run) {
			if err != nil {
				yield(nil, err)
				return
			}
			if message.Role == messages.RoleAssistant && !flush(nil) {
				return
			}
			held = append(held, message)
		}
		if run.RewoundFrom != 0 {
			// Its answer has gone, so no reply that is left is the last.
			run.End = nil
		}
		flush(run.End)
	}
}

// following yields the items after the cursor, or all if that is empty.
func (h *history) following(all items, cursor string) items {
	return func(yield func(identified, error) bool) {
		passed := cursor == ""
		for item, err := range all {
			if (passed || err != nil) && !yield(item, err) {
				return
			}
			passed = passed || err == nil && item.id() == cursor
		}
		if !passed {
			yield(nil, h.paging.unknownCursor())
		}
	}
}

// preceding yields the items before the cursor, latest first. It keeps only as many as show that a page has more.
func (h *history) preceding(all items, cursor string) items {
	return func(yield func(identified, error) bool) {
		var window []identified
		found := cursor == ""
		for item, err := range all {
			if err != nil {
				yield(nil, err)
				return
			}
			if item.id() == cursor {
				found = true
				break
			}
			window = append(window[max(len(window)-h.paging.limit(), 0):], item)
		}
		if !found {
			yield(nil, h.paging.unknownCursor())
			return
		}
		for _, item := range slices.Backward(window) {
			if !yield(item, nil) {
				return
			}
		}
	}
}
