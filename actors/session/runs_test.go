package session

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"troupe/messages"
)

// auditRuns holds each run to end once, after its turns, and as soon as nothing is at work.
func (h *host) auditRuns() {
	var (
		open, ended int
		inTurn      bool
	)
	for _, event := range h.own() {
		switch data := event.Data.(type) {
		case *messages.TurnStarted:
			inTurn = true
		case *messages.TurnEnded:
			h.check(data.Run > ended && (open == 0 || open == data.Run), "a turn is part of a run that has ended, or of a second open one")
			open, inTurn = data.Run, false
		case *messages.RunEnded:
			h.check(data.Run == open && open > 0 && !inTurn, "a run ends twice, or during a turn")
			open, ended = 0, data.Run
		}
	}
	h.check(open == 0 || h.Status() != messages.Idle || h.WorksElsewhere(), "a run stays open though nothing works")
}

// checkNoneWorksBelow holds a run's end to come when no descendant works. Work that a person
// has just begun comes after the run, if the news of it is still on its way up.
func (tr *tree) checkNoneWorksBelow(top *host) {
	for _, h := range tr.hosts {
		depth := slices.Index(h.Settings.Ancestors, top.ID())
		if depth < 0 || h.Turn == nil {
			continue
		}
		unheard := slices.ContainsFunc(append(slices.Clone(h.Settings.Ancestors[depth+1:]), h.ID()), func(id string) bool {
			sender := tr.find(id)
			parent := tr.find(sender.Settings.ParentID())
			return slices.ContainsFunc(sender.Outbox[parent.ID()], func(mail messages.Mail) bool {
				return mail.Working && mail.Seq > parent.Features.Subagents.Received[id].Seq
			})
		})
		// The parent's delete overtook that news.
		doomed := slices.ContainsFunc(append(slices.Clone(h.Settings.Ancestors[depth+1:]), h.ID()), func(id string) bool {
			family := tr.find(tr.find(id).Settings.ParentID()).Features.Subagents
			return family.Children[id].Started == 0 && family.Deleting[id] == 0
		})
		top.check(unheard || doomed, "a run ends while a descendant works")
	}
}

// checkUsage holds the root's runs to add up to what a tree at rest has used, unless some of it was deleted.
func (tr *tree) checkUsage() {
	var used messages.Usage
	for _, h := range tr.hosts {
		used = used.Plus(h.Usage)
		for _, event := range h.own() {
			if mail, ok := event.Data.(*messages.MailSent); ok && mail.Kind == messages.MailDelete {
				return
			}
		}
	}
	root := tr.hosts[0]
	counted := root.Run.Usage
	for _, event := range root.log {
		if end, ok := event.Data.(*messages.RunEnded); ok {
			counted = counted.Plus(end.Usage)
		}
	}
	root.check(counted == used, "the runs' usage is not the tree's")
}

func TestALogFromBeforeRunsGetsNoRunEnd(t *testing.T) {
	h := newRoot(t, "vision")
	spends := replies(text("a"))
	spends.Usage = messages.Usage{InputTokens: 5, OutputTokens: 7}
	h.prompt(messages.Queue, text("one"))
	ending("", isStep, spends).play(h)
	h.log = h.log[:len(h.log)-1]
	h.log[len(h.log)-1].Data.(*messages.TurnEnded).Run = 0
	length := len(h.log)

	h.crash()
	assert.Len(t, h.log, length)
	assert.Nil(t, h.Summary().LastRun)

	h.prompt(messages.Queue, text("two"))
	ending("", isStep, spends).play(h)
	assert.Equal(t, &messages.RunEnded{Run: 1, Reason: messages.EndCompleted, Text: "a", Usage: spends.Usage}, h.log[len(h.log)-1].Data)
}
