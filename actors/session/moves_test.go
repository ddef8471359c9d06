package session

import (
	"fmt"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
	"troupe/registry"
)

// move is an input, or a kind of them. A nil can means that it is always possible.
type move struct {
	name string
	can  func(*host) bool
	play func(*host)
}

// ending ends the oldest job that matches.
func ending[E Effect](name string, matches func(E) bool, result Result) move {
	return move{name, func(h *host) bool { _, ok := job(h, matches); return ok }, func(h *host) {
		effect, _ := job(h, matches)
		h.end(JobOf(effect), result)
	}}
}

func running(line string, images ...messages.Block) move {
	return move{line, nil, func(h *host) { h.command(line, images...) }}
}

// answering gives the first question a yes, or the last a no.
func answering(yes bool) move {
	return move{fmt.Sprint("answer ", yes), func(h *host) bool { return len(h.Questions) > 0 }, func(h *host) {
		question := h.Questions[len(h.Questions)-1]
		answer := &messages.Respond{Approve: &yes, Text: "no"}
		if yes {
			question = h.Questions[0]
		}
		if answer.QuestionID = question.QuestionID; yes && question.Kind == messages.AskApproval {
			answer.Text = ""
		}
		refusal := h.request(answer).Replies[0].Refusal
		h.check(refusal == nil || refusal == commitFailure, "a fitting answer is refused")
	}}
}

// failing makes the tree's next commit fail.
func failing(name string, fault commitFault) move {
	return move{name, func(h *host) bool { return h.tree.fault == noFault }, func(h *host) { h.tree.fault = fault }}
}

// onChild plays a move on the root's first child.
func onChild(m move) move {
	return move{"child: " + m.name, func(h *host) bool {
		return len(h.tree.hosts) > 1 && (m.can == nil || m.can(h.tree.hosts[1]))
	}, func(h *host) { m.play(h.tree.hosts[1]) }}
}

// delivering takes the oldest mail to its receiver. Unless the sender hears the answer, it will send the mail again.
func delivering(name string, heard bool) move {
	return move{name, func(h *host) bool { _, ok := job[Post](h, nil); return ok }, func(h *host) {
		post, _ := job[Post](h, nil)
		if result := h.tree.deliverOnce(post.Mail); heard && result.Refusal != commitFailure {
			h.end(post.Job, result)
		}
	}}
}

func isReserved(p place) bool  { return p.request == nil }
func hasFollowUp(h *host) bool { return len(h.Inbox.FollowUps) > 0 }

var (
	prompting = move{"prompt", nil, func(h *host) { h.prompt(messages.Queue, text("q")) }}
	steering  = move{"steer", nil, func(h *host) { h.prompt(messages.Steer, text("s")) }}
	// admission begins an upload, or ends the one that is under way.
	admission = move{"admission", nil, func(h *host) {
		if i := slices.IndexFunc(h.line, isReserved); i >= 0 {
			h.requestAs(h.line[i].ticket, &messages.Prompt{Mode: messages.Steer, Content: []messages.Block{picture("a")}})
		} else {
			h.request(&messages.Reserve{For: messages.ForPrompt})
		}
	}}
	withdrawing = move{"withdraw", func(h *host) bool { return len(h.line)+len(h.unanswered) > 0 }, func(h *host) {
		if len(h.unanswered) > 0 {
			h.requestAs(h.unanswered[0], &messages.Withdraw{})
		} else {
			h.requestAs(h.line[0].ticket, &messages.Withdraw{})
		}
	}}
	promoting = move{"promote", hasFollowUp, func(h *host) {
		last := h.Inbox.FollowUps[len(h.Inbox.FollowUps)-1]
		h.request(&messages.Edit{MessageID: last.MessageID, EditRequest: messages.EditRequest{Mode: messages.Steer, Text: new("e")}})
	}}
	removing = move{"remove", func(h *host) bool { return h.Inbox.Len() > 0 }, func(h *host) {
		h.request(&messages.Remove{MessageID: h.Inbox.Items()[0].MessageID})
	}}
	rewinding = move{"edit the last message", func(h *host) bool { return len(h.messageSeqs()) > 0 }, func(h *host) {
		h.request(&messages.Rewind{To: messages.SessionRewound{Seq: slices.Max(h.messageSeqs())}, Then: &messages.Prompt{Content: blocks.Textf("e")}})
	}}
	cancelling = move{"cancel", nil, func(h *host) {
		h.env.Draft = func(Job) []messages.Block { return blocks.Textf("half") }
		h.request(&messages.Cancel{})
	}}
	clearing = move{"cancel and clear", nil, func(h *host) { h.request(&messages.Cancel{ClearInbox: true}) }}
	crashing = move{"crash", nil, func(h *host) { h.crash() }}
	draining = move{"drain", func(h *host) bool { return !h.env.Draining }, func(h *host) { h.env.Draining = true }}

	commitLost    = failing("commit lost", faultBeforeWrite)
	commitUnheard = failing("commit written but failed", faultAfterWrite)

	mailDone    = delivering("mail", true)
	mailUnheard = delivering("mail, answer lost", false)
	stopping    = move{"cancel the tree", nil, func(h *host) { h.request(&messages.Cancel{Descendants: true}) }}
	delegating  = ending("start a child", isStep, replies(calls("subagent", `{"description":"d","prompt":"p"}`)))
	awaiting    = ending("await a child", isStep, replies(calls("subagent", `{"description":"d","prompt":"p","run_in_background":false}`)))
	reporting   = ending("report", isStep, replies(calls("report", `{"output":"o"}`)))
	messaging   = move{"message the child", func(h *host) bool { return modelDone.can(h) && len(h.tree.hosts) > 1 }, func(h *host) {
		ending("", isStep, replies(calls("send_message", fmt.Sprintf(`{"subagent_id":%q,"message":"m"}`, h.tree.hosts[1].ID())))).play(h)
	}}

	deleting = move{"delete the child", func(h *host) bool { return len(h.Features.Subagents.Children) > 0 }, func(h *host) {
		h.request(&messages.DeleteChild{ChildID: h.Features.Subagents.ChildIDs()[0]})
	}}

	modelDone    = ending("model done", isStep, replies(text("a")))
	ticking      = move{"tick", func(h *host) bool { return h.WakeAt().After(h.env.Now) }, (*host).tick}
	retrying     = move{"retry", nil, func(h *host) { h.request(&messages.Retry{}) }}
	resuming     = move{"model is back", nil, func(h *host) { h.request(&messages.Retry{Admitted: "vision"}) }}
	modelDown    = ending[CallModel]("model is down", nil, outage)
	checkDown    = ending[CheckModel]("probe fails", nil, outage)
	checkWell    = ending[CheckModel]("probe is answered", nil, ModelWell{})
	modelRefuses = ending("model refuses", isStep, fails(messages.FailureRequest, 400))
	modelFails   = ending("model fails", isStep, fails(messages.FailureOverloaded, 529))
	overflows    = ending("overflow", isStep, fails(messages.FailureOverflow, 400))
	callsTools   = ending("four calls", isStep, replies(calls("look", "{}"), calls("look", "{}"), calls("look", "{}"), calls("write", "{}")))
	asksAll      = ending("four questions", isStep, replies(
		calls("exit_plan_mode", `{"plan":"p"}`), calls("ask_user_question", `{"question":"q"}`), calls("deploy", "{}"), calls("pick", "{}")))
	summaryDone   = ending("summary done", isSummary, replies(text("summary")))
	summaryFails  = ending("summary blank", isSummary, replies(text(" ")))
	firstToolDone = ending[RunTool]("first tool done", nil, ToolFinished{Content: blocks.Textf("r")})
	lastToolDone  = move{"last tool done", func(h *host) bool { return len(h.tools.running) > 1 }, func(h *host) {
		h.end(JobOf(h.jobs[len(h.jobs)-1]), ToolFinished{Code: messages.ToolFailed})
	}}
	handlerDone = ending[RunHandler]("handler done", nil, HandlerFinished{Output: registry.CommandOutput{Send: []messages.Block{picture("b")}}})
)
