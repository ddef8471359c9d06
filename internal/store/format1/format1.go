// Package format1 derives what format 2 keeps from what format 1 stored. Both
// stores use it, when they migrate in place and when they restore an old backup.
//
// It is the only part of the store that looks inside events, summaries and
// receipts. It spells out their old forms itself, so that it goes on reading them
// however the messages package changes.
package format1

import (
	"time"

	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/messages"
)

// Pending reports whether a session has yet to be migrated. Format 1 counted no
// bytes, and every event has some.
func Pending(h *store.Head) bool { return h.Bytes == 0 && h.Seq > 0 }

// UpdatedAt returns the time of a session's latest event.
func UpdatedAt(h *store.Head) time.Time {
	var summary struct {
		UpdatedAt time.Time `json:"updatedAt"`
	}
	if messages.Unmarshal(h.Summary, &summary) != nil || summary.UpdatedAt.IsZero() {
		return h.CreatedAt
	}
	return store.Truncate(summary.UpdatedAt)
}

// Tally sums up one session's log. Format 1 knew no prices, users or agents.
type Tally struct {
	Bytes int64
	Usage []store.Usage
	// model wrote the latest reply. A compaction's event names none, and is put down to it.
	model string
}

// Add takes the next events of the log.
func (t *Tally) Add(events []messages.Record) {
	t.Bytes += store.EventBytes(events)
	for _, event := range events {
		switch event.Type {
		case "session/created":
			// What came before is a fork's history, which its source paid for.
			t.Usage = nil
		case "assistant/message", "compaction/end":
			t.addUsage(event.JSON)
		}
	}
}

func (t *Tally) addUsage(text []byte) {
	var event struct {
		Time time.Time `json:"time"`
		Data struct {
			Model string `json:"model"`
			Usage struct {
				Input  int64 `json:"inputTokens"`
				Cached int64 `json:"cachedTokens"`
				Output int64 `json:"outputTokens"`
			} `json:"usage"`
		} `json:"data"`
	}
	// An event that can't be read is for verify to report. It must not keep the other sessions from opening.
	if messages.Unmarshal(text, &event) != nil {
		return
	}
	if event.Data.Model != "" {
		t.model = event.Data.Model
	}
	used := event.Data.Usage
	amounts := store.Amounts{Input: used.Input, Cached: used.Cached, Output: used.Output}
	if amounts != (store.Amounts{}) {
		t.Usage = store.AddUsage(t.Usage, store.Usage{Day: store.DayOf(event.Time), Model: t.model, Amounts: amounts})
	}
}

// The routes whose receipts held all that a caller sees of the new session.
const (
	CreateRoute = "create"
	ForkRoute   = "fork"
)

// Receipt returns a receipt in the form of [store.CreationReceipt] if it is of a
// creation or a fork in format 1, and otherwise as it is.
func Receipt(old store.Receipt) store.Receipt {
	if old.Key.Route != CreateRoute && old.Key.Route != ForkRoute {
		return old
	}
	var made struct {
		ID  string `json:"id"`
		Seq uint64 `json:"seq"`
	}
	// A receipt that can't be read names no session, so a repeat is refused.
	_ = messages.Unmarshal(old.Answer, &made)
	return store.CreationReceipt(store.CreationKey(old.Key.Session, old.Key.RPCID), old.Digest, made.ID, made.Seq)
}

const reportEvery = 2 * time.Second

// Progress logs how far a migration has come.
type Progress struct {
	log          zerolog.Logger
	done, total  int
	began, shown time.Time
}

// Begin announces the migration of total sessions.
func Begin(log zerolog.Logger, total int) *Progress {
	log.Info().Int("sessions", total).Msg("migrating the store from format 1; it is safe to interrupt")
	return &Progress{log: log, total: total, began: time.Now(), shown: time.Now()}
}

// Add counts sessions that are done.
func (p *Progress) Add(sessions int) {
	p.done += sessions
	if time.Since(p.shown) >= reportEvery {
		p.shown = time.Now()
		p.log.Info().Int("done", p.done).Int("sessions", p.total).Msg("migrating the store from format 1")
	}
}

// End announces that every session is done.
func (p *Progress) End() {
	p.log.Info().Int("sessions", p.done).Stringer("took", time.Since(p.began).Round(time.Millisecond)).Msg("migrated the store from format 1")
}
