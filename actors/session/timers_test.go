package session

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

func scheduling(fresh bool) move {
	return move{fmt.Sprint("cron, fresh ", fresh), func(h *host) bool { return len(h.Summary().Timers) < 2 }, func(h *host) {
		h.request(&messages.SetTimer{Cron: "* * * * *", Fresh: fresh, Content: blocks.Textf("t")})
	}}
}

var (
	allowingTimers = move{"allow timers", nil, func(h *host) { h.request(&messages.Update{AllowedTools: &[]string{"*", "set_timer"}}) }}
	sleeping       = ending("set a timer", isStep, replies(calls("set_timer", `{"after":"90s","note":"n"}`)))
	unscheduling   = move{"remove a timer", func(h *host) bool { return len(h.Summary().Timers) > 0 }, func(h *host) {
		h.request(&messages.RemoveTimer{TimerID: h.Summary().Timers[0].TimerID})
	}}
)

// auditTimers holds each firing to come once and not early, and to have one effect, which no other has.
func (h *host) auditTimers() {
	var (
		due = map[string]time.Time{}
		// effects holds the messages and sessions that no firing has yet accounted for.
		effects  []string
		launches int
	)
	for _, event := range h.own() {
		switch data := event.Data.(type) {
		case *messages.TimerSet:
			due[data.TimerID] = data.NextAt
		case *messages.TimerRemoved:
			delete(due, data.TimerID)
		case *messages.InboxHeld:
			if data.Source == messages.FromTimer {
				effects = append(effects, data.MessageID)
			}
		case *messages.InboxAdded:
			// A message that was held has an earlier seq in its id.
			if data.Source == messages.FromTimer && data.MessageID == messages.ItemID(h.ID(), messages.MessageItem, event.Seq) {
				effects = append(effects, data.MessageID)
			}
		case *messages.MailSent:
			if data.Kind == messages.MailLaunch {
				effects = append(effects, data.To)
			}
		case *messages.MailReceived:
			if data.Kind == messages.MailLaunch {
				launches++
			}
		case *messages.TimerFired:
			h.check(data.DueAt.Equal(due[data.TimerID]) && !event.Time.Before(data.DueAt), "a timer fires twice, early, or after its removal")
			due[data.TimerID] = data.NextAt
			i := slices.Index(effects, data.MessageID+data.SessionID)
			h.check(data.Skipped == (i < 0), "a firing has no effect")
			if i >= 0 {
				effects = slices.Delete(effects, i, i+1)
			}
		}
	}
	h.check(launches <= 1 && len(effects) == launches, "a timer has an effect that no firing accounts for")
}

func TestARemovedTenantsRepeatingTimersStartNothing(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		h, r := newRoot(t, "vision"), NewRegistry()
		h.request(&messages.SetTimer{Cron: "* * * * *", Fresh: fresh, Content: blocks.Textf("t")})
		r.RequireGrants()
		h.env.Offer = r.Offer("gone")
		before := len(h.own())
		h.tick()
		require.Len(t, h.own(), before+1)
		require.True(t, h.own()[before].Data.(*messages.TimerFired).Skipped)

		h.env.Offer = standardOffer
		h.tick()
		require.Greater(t, len(h.own()), before+2)
	}
}
