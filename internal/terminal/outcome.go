package terminal

import (
	"slices"

	"troupe/messages"
)

// applyUpdate shows an update, and reports whether the submission has had its outcome.
func (p *prompter) applyUpdate(u update) (over bool, err error) {
	switch {
	case u.err != nil:
		return true, u.err
	case u.view != nil:
		return p.applyView(u.view)
	case p.result.Command != nil && !p.settled:
		return p.applyCommandEvent(u.event.Data), nil
	default:
		if _, ended := u.event.Data.(*messages.TurnEnded); ended {
			p.turnEnd = u.event.Seq
		}
		return p.applyEvent(u.event.Data)
	}
}

// applyCommandEvent looks for work that the command gave the model. A command
// that gave none is over at its command/done event.
func (p *prompter) applyCommandEvent(data messages.Payload) (over bool) {
	switch data := data.(type) {
	case *messages.InboxAdded:
		if data.Source == messages.FromCommand {
			p.result.MessageID = data.MessageID
		}
	case *messages.GoalChanged:
		p.goal = data.Goal != nil && data.Goal.Phase == messages.GoalActive
	case *messages.CommandDone:
		if data.CommandID == p.result.Command.CommandID {
			p.settled = true
			return !p.goal && p.result.MessageID == ""
		}
	default:
		// A command's effects come right before its command/done, so those seen so far were another command's.
		if _, switched := data.(*messages.PlanChanged); !switched {
			p.goal, p.result.MessageID = false, ""
		}
	}
	return false
}

func (p *prompter) applyEvent(data messages.Payload) (over bool, err error) {
	switch data := data.(type) {
	case *messages.UserMessage:
		p.begun = p.begun || data.MessageID == p.result.MessageID || p.goal && data.Source == messages.FromGoal
	case *messages.InboxRemoved:
		if data.MessageID == p.result.MessageID && !p.goal {
			return true, exitf(StatusCancelled, "the message was removed before the model saw it")
		}
	default:
		// Other events do not concern a waiting message.
	}
	if !p.begun {
		if retry, waits := data.(*messages.StepRetried); waits && retry.WaitsFor != nil {
			// The turn ahead of the message waits, and so does the message.
			p.transcript.show(data)
		}
		return false, nil
	}
	p.transcript.show(data)
	switch data := data.(type) {
	case *messages.AssistantMessage:
		p.result.Text, p.result.Usage = messages.TextOf(data.Content), p.result.Usage.Plus(data.Usage)
	case *messages.CompactionEnded:
		p.result.Usage = p.result.Usage.Plus(data.Usage)
	case *messages.UsageAdded:
		p.result.Usage = p.result.Usage.Plus(data.Usage)
	case *messages.TurnEnded:
		p.result.Reason, p.result.Error, p.result.Output = data.Reason, data.Error, data.Output
		return !p.goal && !p.wholeRun, turnError(data.Reason, data.Error)
	case *messages.RunEnded:
		if p.wholeRun {
			r := &p.result
			r.Reason, r.Error, r.Text, r.Output, r.Usage = data.Reason, data.Error, data.Text, data.Output, data.Usage
			return !p.goal, turnError(data.Reason, data.Error)
		}
	default:
		// Other events add nothing to the result.
	}
	return false, nil
}

func (p *prompter) applyView(view *messages.Session) (over bool, err error) {
	// A child that was waiting while the session was idle holds up its run, but no turn.
	p.result.Questions = slices.DeleteFunc(view.Questions, func(question messages.Question) bool {
		return !p.wholeRun && p.opened.Status == messages.Idle && hasQuestion(p.opened.Questions, question.QuestionID)
	})
	if len(p.result.Questions) > 0 {
		for _, question := range p.result.Questions {
			p.screen.alert("%s", formatQuestion(question, p.id))
		}
		p.result.Reason = ""
		return true, exitf(StatusWaiting, "the session waits for an answer; give it with: troupe chat --session %s", p.id)
	}
	goal := view.Goal
	switch {
	case !p.goal || goal != nil && goal.Phase == messages.GoalActive:
		return false, nil
	case p.begun && view.Status != messages.Idle:
		// The turn that ends a goal may still be writing its reply, so wait for it.
		return false, nil
	case p.begun && p.wholeRun && (view.LastRun == nil || view.LastRun.Seq < p.turnEnd):
		return false, nil
	case goal == nil:
		return true, exitf(StatusCancelled, "the goal was cleared")
	case goal.Phase == messages.GoalBlocked:
		return true, exitf(StatusFailed, "the goal is blocked: %s", goal.BlockedReason)
	case goal.Phase == messages.GoalPaused:
		return true, exitf(StatusCancelled, "the goal was paused")
	default:
		return true, nil
	}
}

func hasQuestion(questions []messages.Question, id string) bool {
	return slices.ContainsFunc(questions, func(question messages.Question) bool { return question.QuestionID == id })
}
