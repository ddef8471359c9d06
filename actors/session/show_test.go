package session

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"troupe/messages"
)

// words joins the parts that are not empty.
func words(parts ...any) string {
	var kept []string
	for _, part := range parts {
		if word := fmt.Sprint(part); word != "" {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}

func when(condition bool, word any) any {
	if condition {
		return word
	}
	return ""
}

var (
	fillerRun = regexp.MustCompile(`(abc ){4,}(abc|ab|a)?`)
	longID    = regexp.MustCompile(`\b(ses|msg|qst|tmr)_[a-z0-9]{20}(_\d+)?`)
)

func quote(text string) string {
	return fmt.Sprintf("%q", fillerRun.ReplaceAllStringFunc(text, func(run string) string { return fmt.Sprintf("<%d tokens>", len(run)/4) }))
}

func showContent(content []messages.Block) string {
	var parts []any
	for _, block := range content {
		switch block.Type {
		case messages.BlockText:
			parts = append(parts, quote(block.Text))
		case messages.BlockImage, messages.BlockFile:
			parts = append(parts, "["+block.Attachment.Name+"]")
		case messages.BlockReasoning:
			parts = append(parts, "(reasoning)")
		case messages.BlockToolCall:
			parts = append(parts, block.CallID+":"+block.Name)
		}
	}
	return words(parts...)
}

func showRefusal(refusal *messages.Error) string {
	if refusal == nil {
		return ""
	}
	return words("refused", refusal.Code, refusal.Reason, quote(refusal.Message))
}

func showFailure(failure *messages.Failure) string {
	if failure == nil {
		return ""
	}
	return quote(failure.Message)
}

func showGoal(goal *messages.Goal) string {
	if goal == nil {
		return "none"
	}
	return words(quote(goal.Objective), goal.Phase, "round", goal.Rounds, when(goal.BlockedReason != "", quote(goal.BlockedReason)))
}

func showPlan(plan messages.Plan) string {
	return words(fmt.Sprintf("{Active:%t Pending:%t}", plan.Active, plan.Pending), when(plan.Inherited, "inherited"))
}

func showEvent(event messages.Event) string {
	var detail string
	switch data := event.Data.(type) {
	case *messages.SessionUpdated:
		encoded, _ := messages.Marshal(data)
		detail = string(encoded)
	case *messages.InboxAdded:
		detail = words(data.MessageID, data.Placement, when(data.Source != messages.FromUser, "from "+data.Source))
	case *messages.InboxHeld:
		detail = data.MessageID
	case *messages.InboxEdited:
		detail = words(data.MessageID, data.Placement, showContent(data.Content))
	case *messages.InboxRemoved:
		detail = data.MessageID
	case *messages.TurnStarted:
		detail = words(data.Turn)
	case *messages.UserMessage:
		detail = data.MessageID
	case *messages.AssistantMessage:
		detail = words(showContent(data.Content), when(data.Truncated, "truncated"), when(data.Interrupted, "interrupted"))
	case *messages.StepRetried:
		detail = words(data.Attempt, data.Error.Kind, when(data.DelayMS > 0, words("in", time.Duration(data.DelayMS)*time.Millisecond)),
			when(data.WaitsFor != nil, words("waits for", data.WaitsFor)))
	case *messages.ToolOmitted:
		detail = data.Name
	case *messages.ToolCalled:
		detail = data.CallID
	case *messages.ToolRetried:
		detail = data.CallID
	case *messages.QuestionClaimed:
		detail = words(data.QuestionID, "for", data.ClaimedUntil.Sub(event.Time))
	case *messages.ToolResult:
		detail = words(data.CallID, data.Code, showContent(data.Content))
	case *messages.TurnEnded:
		detail = words(data.Turn, data.Reason, showFailure(data.Error))
	case *messages.RunEnded:
		detail = words(data.Run, data.Reason)
	case *messages.TimerSet:
		detail = words(data.TimerID, "in", data.NextAt.Sub(event.Time))
	case *messages.TimerFired:
		detail = words(data.TimerID, data.MessageID, data.SessionID, when(data.Skipped, "skipped"), when(!data.NextAt.IsZero(), words("again in", data.NextAt.Sub(event.Time))))
	case *messages.TimerRemoved:
		detail = data.TimerID
	case *messages.QuestionAsked:
		detail = words(data.QuestionID, data.Kind, data.CallID, when(data.UserMayAnswer, "for the user"))
	case *messages.QuestionAnswered:
		detail = words(data.QuestionID, when(data.Cancelled, "cancelled"), when(data.Expired, "expired"))
	case *messages.CommandDone:
		detail = words(data.Kind, data.Reason, quote(data.Text))
	case *messages.GoalChanged:
		detail = showGoal(data.Goal)
	case *messages.PlanChanged:
		detail = showPlan(messages.Plan(*data))
	case *messages.SessionRewound:
		detail = data.MessageID
	case *messages.CompactionStarted:
		detail = data.Trigger
	case *messages.CompactionEnded:
		detail = showFailure(data.Error)
	case *messages.ImagesOmitted:
		detail = words(data.AttachmentIDs, quote(data.Text))
	case *messages.MailSent:
		detail = words(data.Kind, "to", data.To, when(data.Working, "working"))
	case *messages.MailSettled:
		detail = words(showRefusal(data.Refusal), when(data.Skipped, "skipped"))
	case *messages.MailReceived:
		detail = words(data.Kind, "from", data.From)
	}
	return words(event.Type, detail)
}

func showEffect(effect Effect) string {
	switch effect := effect.(type) {
	case CallModel:
		return words("call", effect.Model.Name, when(isSummary(effect), "for a summary"), when(effect.Silent, "as an experiment"),
			when(len(effect.Images) > 0, words("with", len(effect.Images), "images")), when(effect.Delay > 0, words("after", effect.Delay)))
	case CheckModel:
		return "check " + effect.Model.Name
	case RunTool:
		return "run " + effect.Call.CallID
	case RunHandler:
		return words("run /"+effect.Command.Name, showContent(effect.Call.Images))
	case Post:
		return "post"
	default:
		return "stop"
	}
}

// showOutcome gives events and effects, wrapped, and then the replies that say more than the events do.
func showOutcome(out Outcome) []string {
	const width = 110
	var lines []string
	add := func(separator, part string) {
		if last := len(lines) - 1; last < 0 {
			lines = append(lines, strings.TrimPrefix(separator+part, "· "))
		} else if len(longID.ReplaceAllString(lines[last]+part, "m1")) > width {
			lines = append(lines, "  "+separator+part)
		} else {
			lines[last] += " " + separator + part
		}
	}
	for _, event := range out.Events {
		add("· ", showEvent(event))
	}
	for _, effect := range out.Effects {
		add("→ ", showEffect(effect))
	}
	for _, reply := range out.Replies {
		if reply.Refusal != nil {
			lines = append(lines, showRefusal(reply.Refusal))
		}
		if cancelled, ok := reply.Value.(messages.Cancelled); ok {
			for _, item := range cancelled.Removed {
				lines = append(lines, words("handed back", item.MessageID, showContent(item.Content)))
			}
		}
	}
	return lines
}

func showRequest(request *messages.ModelRequest) []string {
	var lines []string
	for _, message := range request.Messages {
		lines = append(lines, words(message.Role, message.CallID, when(message.IsError, "error"), showContent(message.Content)))
	}
	return lines
}

func showTools(request *messages.ModelRequest) []string {
	var names []any
	for _, tool := range request.Tools {
		names = append(names, tool.Name)
	}
	return []string{fmt.Sprintf("system: %.40q", request.System), "tools: " + words(names...)}
}

func showSession(view messages.Session) []string {
	lines := []string{words(view.Status, quote(view.Title), "on", view.Model,
		when(view.Goal != nil, "goal "+showGoal(view.Goal)), when(view.Plan != messages.Plan{}, "plan "+showPlan(view.Plan)),
		when(view.Retry != nil, "waiting"), when(view.Children > 0, words(view.Children, "children")))}
	for _, item := range view.Inbox {
		lines = append(lines, words(item.MessageID, item.Placement, showContent(item.Content)))
	}
	for _, question := range view.Questions {
		lines = append(lines, words(question.QuestionID, question.Kind, question.Name, question.Arguments,
			question.Question, when(len(question.Options) > 0, question.Options), question.Plan))
	}
	return lines
}
