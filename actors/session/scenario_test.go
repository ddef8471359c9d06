package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
	"troupe/registry"
)

// TestScenarios plays the scripts in testdata; -rewrite regenerates their output.
//
// A directive is a name, options of the form key=value, and words, which are its
// text. Any directive takes on=s1 to address a child, and any text takes
// images=(a, b) and tokens=N for filler. Messages, questions and children are
// named m1, q1 and s1 in the order in which they appear, and calls c1.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{}
		datadriven.RunTest(t, path, s.play)
	})
}

type scenario struct {
	tree
	// names holds the ids that have appeared, by the letter of their short names.
	names  map[byte][]string
	calls  int
	output []string
}

// directive is a line of a script.
type directive struct {
	*datadriven.TestData
	t     *testing.T
	words []string
}

func (d directive) option(key string) (value string) {
	d.MaybeScanArgs(d.t, key, &value)
	return value
}

func (d directive) number(key string) (value int) {
	d.MaybeScanArgs(d.t, key, &value)
	return value
}

func (d directive) list(key string) []string {
	arg, _ := d.Arg(key)
	return arg.Vals
}

func (d directive) is(key string) bool { return d.option(key) == "true" }

func (d directive) text() string {
	return words(strings.Join(d.words, " "), filler(d.number("tokens")))
}

func (d directive) images() (images []messages.Block) {
	for _, name := range d.list("images") {
		image := picture(name)
		image.Attachment.Bytes = cmp.Or(d.number("bytes"), image.Attachment.Bytes)
		if side := d.number("side"); side > 0 {
			image.Attachment.Width, image.Attachment.Height = side, side
		}
		images = append(images, image)
	}
	return images
}

func (d directive) content() []messages.Block {
	if d.text() == "" {
		return d.images()
	}
	return append(d.images(), text(d.text()))
}

func (s *scenario) play(t *testing.T, data *datadriven.TestData) string {
	d := directive{TestData: data, t: t}
	data.CmdArgs = slices.DeleteFunc(data.CmdArgs, func(arg datadriven.CmdArg) bool {
		if len(arg.Vals) == 0 {
			d.words = append(d.words, arg.Key)
		}
		return len(arg.Vals) == 0
	})
	s.output = nil
	if d.Cmd == "new" {
		s.begin(d)
	} else if h := s.find(s.id(cmp.Or(d.option("on"), "root"))); !s.ask(h, d) && !s.finish(h, d) {
		s.direct(h, d)
	}
	for _, h := range s.hosts {
		for call, ok := job[CallModel](h, nil); ok && s.overBudget(); call, ok = job[CallModel](h, nil) {
			h.end(call.Job, fails(messages.FailureBudget, 0))
		}
		h.audit()
		h.checkReplay()
	}
	return cmp.Or(longID.ReplaceAllStringFunc(strings.Join(s.output, "\n"), s.name), "ok")
}

func (s *scenario) name(id string) string {
	if id == rootID {
		return "root"
	}
	if !slices.Contains(s.names[id[0]], id) {
		s.names[id[0]] = append(s.names[id[0]], id)
	}
	return id[:1] + strconv.Itoa(slices.Index(s.names[id[0]], id)+1)
}

// id is the reverse of name. It leaves a name that has not appeared as it is.
func (s *scenario) id(name string) string {
	if name == "root" {
		return rootID
	}
	if n, err := strconv.Atoi(name[1:]); err == nil && n <= len(s.names[name[0]]) {
		return s.names[name[0]][n-1]
	}
	return name
}

func (s *scenario) begin(d directive) {
	*s = scenario{names: map[byte][]string{}}
	s.tree = tree{t: d.t, watch: s.print, env: newEnv(standardOffer, Limits{
		MaxInbox: d.number("inbox"), MaxTextBytes: d.number("text"), MaxSteps: d.number("steps"), MaxRetries: d.number("retries"),
		MaxParallelTools: d.number("parallel"), MaxGoalRounds: d.number("rounds"), MaxDepth: d.number("depth"),
		MaxChildren: d.number("children"), TokenBudget: int64(d.number("budget")),
	})}
	if d.is("marked") {
		s.env.Offer = markedOffer
	}
	if d.option("model") == "backed" {
		s.env.Offer = newOffer(append(standardOffer.Models(), messages.ModelInfo{Name: "backed"})...)
	}
	request := messages.CreateRequest{Model: d.option("model"), AllowedTools: d.allowed(), QuestionTimeoutSeconds: d.number("timeout")}
	for _, name := range d.list("client") {
		request.Tools = append(request.Tools, clientTool(name))
	}
	settings, refusal := Configure(rootID, request, s.env.Offer, s.env.Agents)
	if refusal != nil {
		s.output = []string{showRefusal(refusal)}
		return
	}
	s.add(settings, nil)
}

func (d directive) allowed() *[]string {
	if !d.HasArg("allowed") {
		return nil
	}
	return new(d.list("allowed"))
}

func (s *scenario) print(h *host, out Outcome) {
	for i, line := range showOutcome(out) {
		s.output = append(s.output, words(when(len(s.hosts) > 1 && i == 0, h.ID()+":"), line))
	}
}

// ask plays a caller, and reports whether the directive is one of a caller's.
func (s *scenario) ask(h *host, d directive) bool {
	var request messages.Request
	switch name, isCommand := strings.CutPrefix(d.Cmd, "/"); {
	case isCommand:
		command := &messages.RunCommand{Name: name, Args: d.text(), Attachments: d.images()}
		if reason := d.option("refused"); reason != "" {
			command.Refusal = messages.Invalid("image 1 was not admitted").Because(messages.Reason(reason))
		}
		request = command
	case name == "queue", name == "steer":
		request = &messages.Prompt{Mode: messages.Mode(name), Content: d.content()}
	case name == "reserve":
		request = &messages.Reserve{For: messages.Purpose(cmp.Or(d.option("for"), "prompt")), Name: s.id(cmp.Or(d.text(), "-"))}
		s.output = []string{words("ticket", h.tickets+1)}
	case name == "withdraw":
		request = &messages.Withdraw{}
	case name == "edit":
		edit := &messages.Edit{MessageID: s.id(d.words[0]), EditRequest: messages.EditRequest{Mode: messages.Mode(d.option("mode"))}}
		if d.HasArg("text") {
			edit.Text = new(d.option("text"))
		}
		request = edit
	case name == "remove":
		request = &messages.Remove{MessageID: s.id(d.words[0])}
	case name == "cancel":
		h.env.Draft = func(Job) []messages.Block { return d.content() }
		request = &messages.Cancel{ClearInbox: d.is("clear"), Descendants: d.is("descendants")}
	case name == "retry":
		request = &messages.Retry{Admitted: d.option("admitted")}
	case name == "rewind":
		rewind := &messages.Rewind{To: messages.SessionRewound{MessageID: s.id(d.words[0]), Seq: h.claimOf(s.id(d.words[0]))}}
		if d.words = d.words[1:]; d.text() != "" || d.HasArg("images") {
			rewind.Then = &messages.Prompt{Content: d.content()}
		}
		request = rewind
	case name == "answer":
		request = s.answer(d)
	case name == "update":
		update := &messages.Update{AllowedTools: d.allowed()}
		if d.HasArg("model") {
			update.Model = new(d.option("model"))
		}
		request = update
	case name == "claim":
		request = &messages.Claim{QuestionID: s.id(d.words[0]), LeaseSeconds: d.number("lease")}
	case name == "timer":
		timer := &messages.SetTimer{Cron: strings.Join(d.list("cron"), " "), Timezone: d.option("zone"), Fresh: d.is("fresh"), Content: d.content()}
		if d.HasArg("minutes") {
			timer.At = h.env.Now.Add(time.Duration(d.number("minutes")) * time.Minute)
		}
		request = timer
	case name == "remove-timer":
		request = &messages.RemoveTimer{TimerID: s.id(d.words[0])}
	case name == "start":
		request = &messages.StartChild{Model: d.option("model"), Content: d.content()}
	case name == "delete":
		request = &messages.DeleteChild{ChildID: s.id(d.words[0])}
	default:
		return false
	}
	if d.HasArg("ticket") {
		h.requestAs(messages.Ticket(d.number("ticket")), request)
	} else {
		h.request(request)
	}
	h.env.Draft = s.env.Draft
	return true
}

func (s *scenario) answer(d directive) *messages.Respond {
	answer := &messages.Respond{QuestionID: s.id(d.words[0]), IsError: d.is("error")}
	if d.words = d.words[1:]; d.HasArg("images") {
		answer.Content = d.content()
	} else {
		answer.Text = d.text()
	}
	if d.HasArg("approve") {
		answer.Approve = new(d.is("approve"))
	}
	return answer
}

// finish plays a driver, and reports whether the directive is one of a driver's.
func (s *scenario) finish(h *host, d directive) bool {
	switch d.Cmd {
	case "reply":
		call := mustJob(d, h, isStep)
		h.end(call.Job, s.reply(d, call.Model.Origin))
	case "summary":
		h.end(mustJob(d, h, isSummary).Job, ModelReplied{Content: blocks.Textf(" %s", d.text()), Truncated: d.is("truncated")})
	case "fail", "summary-fails":
		failure := fails(messages.FailureKind(d.words[0]), d.number("status"))
		failure.RetryAfter, failure.Window = time.Duration(d.number("after"))*time.Second, d.number("window")
		failure.Partial.Content = blocks.Without(blocks.Textf("%s", d.option("wrote")), blocks.IsBlankText)
		h.end(mustJob(d, h, func(call CallModel) bool { return isStep(call) == (d.Cmd == "fail") }).Job, failure)
	case "well":
		h.end(mustJob[CheckModel](d, h, nil).Job, ModelWell{Chance: float64(d.number("chance")) / 100})
	case "unwell":
		h.end(mustJob[CheckModel](d, h, nil).Job, fails(messages.FailureAuth, 401))
	case "down":
		h.end(JobOf(h.jobs[0]), outage)
	case "crowded":
		h.end(mustJob(d, h, isStep).Job, ModelCrowded{})
	case "serve":
		s.serve(h, d)
	case "unreadable":
		h.end(mustJob(d, h, isStep).Job, ImagesUnreadable{messages.ImagesOf(d.images())})
	case "result":
		run := mustJob(d, h, func(run RunTool) bool { return run.Call.CallID == d.words[0] })
		d.words = d.words[1:]
		h.end(run.Job, ToolFinished{Content: d.content(), Code: messages.ToolCode(d.option("code"))})
	case "handled":
		result := HandlerFinished{Output: registry.CommandOutput{Text: "done", Send: d.content()}}
		if d.is("error") {
			result.Err = errors.New("the handler failed")
		}
		h.end(mustJob[RunHandler](d, h, nil).Job, result)
	case "late":
		for job := range h.lastJob + 1 {
			if !slices.ContainsFunc(h.jobs, func(effect Effect) bool { return JobOf(effect) == job }) && job > 0 {
				for _, result := range []Result{replies(text("late")), ToolFinished{}, HandlerFinished{}, MailDelivered{}} {
					h.end(job, result)
				}
			}
		}
	default:
		return false
	}
	return true
}

// serve plays a sound model until the session has no use for it. The model refuses a request
// that has one of the directive's words in a text or as a tool's name, has one of its images, or is
// past its limit. Of all that happens, only the outcome and a count of the calls is shown.
func (s *scenario) serve(h *host, d directive) {
	model := &ruledModel{words: d.words, images: d.list("images"), maxBytes: d.number("bytes"), maxImages: d.number("max"),
		failure: fails(messages.FailureKind(cmp.Or(d.option("as"), "invalid-request")), d.number("status"))}
	from := len(h.log)
	model.run(h)
	outcome := slices.DeleteFunc(slices.Clone(h.log[from:]), func(event messages.Event) bool {
		return strings.HasPrefix(event.Type, "step/") || event.Type == "usage/added"
	})
	s.output = append(showOutcome(Outcome{Events: outcome}), fmt.Sprintf("%d calls, of which %d were answered", model.calls, model.answered))
}

func mustJob[E Effect](d directive, h *host, matches func(E) bool) E {
	effect, ok := job(h, matches)
	if !ok {
		d.Fatalf(d.t, "no such job is under way\n%s", h.story())
	}
	return effect
}

// reply takes each line of the directive's input for a call: a name and its arguments.
func (s *scenario) reply(d directive, origin string) ModelReplied {
	reply := ModelReplied{Truncated: d.is("truncated"), Usage: messages.Usage{InputTokens: int64(d.number("usage")), OutputTokens: int64(min(d.number("usage"), 1))}}
	if d.is("reasoning") {
		reply.Content = []messages.Block{{Type: messages.BlockReasoning, Text: origin, Replay: signature(origin)}}
	}
	reply.Content = append(reply.Content, d.content()...)
	for line := range strings.Lines(d.Input) {
		for _, id := range slices.Concat(s.names['s'], s.names['t']) {
			line = strings.ReplaceAll(line, strconv.Quote(s.name(id)), strconv.Quote(id))
		}
		name, arguments, _ := strings.Cut(strings.TrimSpace(line), " ")
		call := calls(name, arguments)
		s.calls++
		call.CallID = cmp.Or(d.option("id"), "c"+strconv.Itoa(s.calls))
		reply.Content = append(reply.Content, call)
	}
	return reply
}

// direct plays the host itself, or looks at a session.
func (s *scenario) direct(h *host, d directive) {
	switch d.Cmd {
	case "crash":
		h.env.Now = h.env.Now.Add(time.Duration(d.number("hours")) * time.Hour)
		h.crash()
	case "tick":
		h.tick()
	case "drain":
		h.env.Draining = true
	case "retire":
		h.env.Offer = newOffer(slices.DeleteFunc(h.env.Offer.Models(), func(m messages.ModelInfo) bool { return m.Name == d.text() })...)
	case "mail":
		s.deliver()
	case "mail-unsettled":
		s.deliverOnce(mustJob[Post](d, h, nil).Mail)
	case "fork":
		end, settings := h.Last.End, h.Settings
		s.hosts = nil
		h = s.add(&settings, h.log[:end])
		s.print(h, Outcome{Events: h.log[end:]})
	case "request":
		s.output = showRequest(mustJob[CallModel](d, h, nil).Request)
	case "last":
		lines := showRequest(mustJob(d, h, isStep).Request)
		s.output = lines[max(len(lines)-cmp.Or(d.number("n"), 1), 0):]
	case "spent":
		s.output = []string{strconv.FormatInt(s.spent, 10)}
	case "tools":
		s.output = showTools(mustJob(d, h, isStep).Request)
	case "show":
		s.output = showSession(h.request(&messages.Inspect{}).Replies[0].Value.(messages.Session))
	default:
		d.Fatalf(d.t, "there is no directive %q", d.Cmd)
	}
}

// deliver carries mail until none is under way.
func (s *scenario) deliver() {
	for i := 0; i < len(s.hosts); i++ {
		sender := s.hosts[i]
		if post, ok := job[Post](sender, nil); ok {
			sender.end(post.Job, s.deliverOnce(post.Mail))
			i = -1
		}
	}
}
