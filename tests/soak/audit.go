package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
)

// audit waits until a tree's logs account for all that went into it.
func (l *load) audit(ctx context.Context, t *tree) error {
	return eventually(ctx, func() error {
		logs := map[string][]messages.Event{}
		if err := l.readLogs(ctx, t.id, logs); err != nil {
			return err
		}
		for id, log := range logs {
			if err := checkClosed(log, logs); err != nil {
				return fmt.Errorf("%s: %w", id, err)
			}
			if err := checkNotes(id, log, t.notes); err != nil {
				return fmt.Errorf("%s: %w", id, err)
			}
		}
		for _, n := range t.notes {
			if logs[n.to] == nil || !n.shown.Load() {
				return fmt.Errorf("%s: the model never saw %q", n.to, n.text)
			}
		}
		l.books.settle(t.notes, logs)
		return nil
	})
}

func (l *load) readLogs(ctx context.Context, id string, logs map[string][]messages.Event) error {
	for more := true; more; {
		page, further, err := l.host.Events(ctx, id, messages.EventsRequest{After: uint64(len(logs[id]))})
		if err != nil {
			return err
		}
		logs[id], more = append(logs[id], page...), further
	}
	children, err := l.host.Subagents(ctx, id)
	for _, child := range children {
		if err == nil {
			err = l.readLogs(ctx, child.ID, logs)
		}
	}
	return err
}

// checkClosed checks that all that a log opens, it closes once.
func checkClosed(log []messages.Event, logs map[string][]messages.Event) error {
	open := map[string]int{}
	for _, event := range log {
		switch data := event.Data.(type) {
		case *messages.InboxAdded:
			open["message "+data.MessageID]++
		case *messages.UserMessage:
			open["message "+data.MessageID]--
		case *messages.TurnStarted:
			open[fmt.Sprint("turn ", data.Turn)]++
		case *messages.TurnEnded:
			open[fmt.Sprint("turn ", data.Turn)]--
		case *messages.ToolCalled:
			open["call "+data.CallID]++
		case *messages.ToolResult:
			open["call "+data.CallID]--
		case *messages.MailSent:
			open[fmt.Sprint("mail ", data.Seq)]++
			if times := timesReceived(logs[data.To], data); times != 1 {
				return fmt.Errorf("%s received mail %d %d times", data.To, data.Seq, times)
			}
		case *messages.MailSettled:
			open[fmt.Sprint("mail ", data.Seq)]--
		}
	}
	for what, balance := range open {
		if balance != 0 {
			return fmt.Errorf("%s is opened %d more times than it is closed", what, balance)
		}
	}
	return nil
}

func timesReceived(log []messages.Event, mail *messages.MailSent) (times int) {
	for _, event := range log {
		if got, ok := event.Data.(*messages.MailReceived); ok && got.From == mail.From && got.Seq == mail.Seq {
			times++
		}
	}
	return times
}

// checkNotes checks that a session accepted its notes once each, as it said it
// had, and claimed them in order, apart from steers, which may overtake.
func checkNotes(id string, log []messages.Event, notes []*note) error {
	var sent, added, queued, claimed []string
	for _, n := range notes {
		if n.to != id {
			continue
		}
		sent = append(sent, n.text)
		if n.accepted.Placement != messages.PlacedSteering {
			queued = append(queued, n.text)
		}
		if seq := int(n.accepted.Seq); seq > len(log) || seq > 0 && addedText(log[seq-1]) != n.text {
			return fmt.Errorf("%q was acknowledged as event %d, which is another", n.text, seq)
		}
	}
	for _, event := range log {
		if text := addedText(event); strings.HasPrefix(text, notePrefix) {
			added = append(added, text)
		}
		if data, ok := event.Data.(*messages.UserMessage); ok && slices.Contains(queued, messages.TextOf(data.Content)) {
			claimed = append(claimed, messages.TextOf(data.Content))
		}
	}
	if !slices.Equal(sent, added) || !slices.Equal(queued, claimed) {
		return fmt.Errorf("it was sent %q, accepted %q and claimed %q", sent, added, claimed)
	}
	return nil
}

func addedText(event messages.Event) string {
	if data, ok := event.Data.(*messages.InboxAdded); ok {
		return messages.TextOf(data.Content)
	}
	return ""
}
