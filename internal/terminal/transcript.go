package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"troupe/messages"
)

const excerptWidth = 100

// transcript shows what the model and its tools do.
type transcript struct {
	screen *screen
	// shown is the text of the reply that is streaming.
	shown strings.Builder
}

func (t *transcript) show(data messages.Payload) {
	switch data := data.(type) {
	case *messages.AssistantDelta:
		t.extend(data.Offset, data.Text)
	case *messages.AssistantMessage:
		t.finish(data.Content)
	case *messages.StepRetried:
		t.retry(data)
	case *messages.TurnEnded:
		t.screen.endLine()
		t.shown.Reset()
	case *messages.ToolCalled:
		// These two are shown as the questions that they raise.
		if data.Name != "ask_user_question" && data.Name != "exit_plan_mode" {
			t.screen.note("· %s", excerpt(data.Name+" "+data.Arguments, excerptWidth))
		}
	case *messages.ToolResult:
		if data.IsError {
			t.screen.note("· the call failed: %s", excerpt(messages.TextOf(data.Content), excerptWidth))
		}
	case *messages.CompactionStarted:
		t.screen.note("· summarising the older history")
	case *messages.CompactionEnded:
		if data.Error != nil {
			t.screen.note("· nothing was summarised: %s", data.Error.Message)
		}
	case *messages.ImagesOmitted:
		t.screen.alert("! %s", data.Text)
	case *messages.MessageOmitted:
		t.screen.alert("! %s", data.Text)
	case *messages.ToolOmitted:
		t.screen.alert("! %s", data.Text)
	default:
		// Other events are not shown.
	}
}

// extend skips what is shown already: a stream that resumes starts the reply over.
func (t *transcript) extend(offset int, text string) {
	if known := t.shown.Len() - offset; known >= 0 && known < len(text) {
		t.screen.stream(text[known:])
		t.shown.WriteString(text[known:])
	}
}

// finish shows the part of a reply that did not arrive as deltas.
func (t *transcript) finish(content []messages.Block) {
	var whole strings.Builder
	for _, block := range content {
		if block.Type == messages.BlockText {
			whole.WriteString(block.Text)
		}
	}
	shown := t.shown.String()
	if rest, found := strings.CutPrefix(whole.String(), shown); found {
		t.screen.stream(rest)
	} else if rest, found := strings.CutPrefix(strings.TrimSpace(whole.String()), strings.TrimSpace(shown)); found {
		t.screen.stream(rest)
	}
	t.screen.endLine()
	t.shown.Reset()
}

// retry marks dropped text in the answer itself, where its reader will see it twice.
func (t *transcript) retry(retry *messages.StepRetried) {
	why := "the attempt failed"
	if retry.Error != nil {
		why = excerpt(retry.Error.Message, 2*excerptWidth)
	}
	if t.shown.Len() > 0 {
		t.screen.answer(fmt.Sprintf("[The reply broke off here and starts again: %s]", why))
		t.shown.Reset()
	}
	switch delay := time.Duration(retry.DelayMS) * time.Millisecond; {
	case retry.WaitsFor != nil:
		t.screen.note("· waiting for %s, until %s at the latest: %s", strings.Join(retry.WaitsFor, " or "), retry.GiveUpAt.Local().Format("Mon 15:04"), why)
	case delay > 0:
		t.screen.note("· trying again in %s: %s", delay.Round(100*time.Millisecond), why)
	default:
		t.screen.note("· trying again: %s", why)
	}
}

// waiting shows a wait that began before the session was opened, if there is one.
func (t *transcript) waiting(retry *messages.RetryWait) {
	if retry != nil {
		t.screen.note("· the session is waiting for its model: %s", excerpt(retry.Error.Message, 2*excerptWidth))
	}
}

// describe puts a message's attachments before its text.
func describe(content []messages.Block) string {
	var pieces []string
	for _, block := range content {
		if ref := block.Cites(); ref != nil {
			pieces = append(pieces, "["+cmp.Or(ref.Name, string(block.Type))+"]")
		}
	}
	return strings.TrimSpace(strings.Join(append(pieces, messages.TextOf(content)), " "))
}
