package subagents

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
	"troupe/registry"
)

const (
	startToolName  = "subagent"
	reportToolName = "report"
)

// Tools implements [feature.Feature].
func (*Feature) Tools() []*feature.Tool {
	tool := func(name string, readOnly bool, description string) feature.Tool {
		return feature.Tool{ToolSpec: messages.ToolSpec{Name: name, Description: description, ReadOnly: readOnly}, Parallel: true, Delivered: delivered}
	}
	start := tool(startToolName, false, "Start a subagent on a separate task, and get its id. It sees only your prompt, unless you fork. "+
		"Start several at once for parallel work. Each sends you a message when it finishes: end your turn to wait, don't poll.")
	start.Tailor = tailorStartTool
	return []*feature.Tool{
		feature.NewTool(start, (*Feature).startTool),
		feature.NewTool(tool("send_message", false, "Send a message to one of your subagents, running or finished. It keeps its history."), (*Feature).sendTool),
		feature.NewTool(tool("interrupt_agent", true, "Cancel the current turn of a subagent, or of one below it."), (*Feature).interruptTool),
		feature.NewTool(tool("list_agents", true, "List your subagents and their status."), (*Feature).listTool),
		feature.NewTool(tool(reportToolName, true,
			"Only if you are a subagent: send a finding to the agent that started you, and go on working. Your last message reaches it anyway."), (*Feature).reportTool),
	}
}

// Access lists report for a child, and the others where there can be children. A child that is a
// copy of its parent shares the provider's cache with it only if both list the same tools. So a
// session that can start such children lists report too, and a fork at the greatest depth lists all.
func (*Feature) Access(s *feature.Session, tool *feature.Tool) feature.Access {
	depth := len(s.Settings.Ancestors)
	canStart := depth < s.Limits.MaxDepth
	switch {
	case tool.Name == reportToolName:
		if depth == 0 && (!canStart || hasTeam(s) || !settings.Allows(s.Settings, startToolName)) {
			return feature.Unlisted
		}
	case !canStart:
		if depth == 0 || s.Settings.ForkedFrom == "" || hasTeam(s) {
			return feature.Unlisted
		}
	case hasTeam(s):
		return feature.Implied
	}
	return feature.IfAllowed
}

func delivered(mail *messages.Mail) []messages.Block {
	switch {
	case mail.Await:
		return nil
	case mail.Kind == messages.MailStart:
		return blocks.Textf("Started subagent %s. You will get a message when it finishes.", mail.To)
	case mail.Kind == messages.MailInterrupt:
		return blocks.Textf("Interrupted %s.", mail.To)
	default:
		return blocks.Textf("Delivered to %s. You will get a message when it finishes.", mail.To)
	}
}

// startArguments are all that the subagent tool takes in any session.
type startArguments struct {
	Agent string `json:"agent,omitempty" jsonschema:"One of the subagents that the session's agent lists"`
	taskArguments
	Model string `json:"model,omitempty" jsonschema:"Omit to use your own"`
	optionalArguments
}

type taskArguments struct {
	Description string `json:"description" jsonschema:"A label of a few words"`
	Prompt      string `json:"prompt" jsonschema:"The whole task"`
}

type optionalArguments struct {
	Fork            bool     `json:"fork,omitempty" jsonschema:"Give it this conversation's finished turns"`
	RunInBackground *bool    `json:"run_in_background,omitempty" jsonschema:"Default true; false waits and returns its answer"`
	AttachmentIDs   []string `json:"attachment_ids,omitempty" jsonschema:"Images and files to pass on: sha256 ids, or \"latest\" for those of the last message that had any"`
}

func (f *Feature) startTool(s *feature.Session, callID string, arguments startArguments) (string, error) {
	if hasTeam(s) && (arguments.Agent == "" || arguments.Model != "") {
		return "", fmt.Errorf("%w: name one of the agents as agent, and no model", registry.ErrArguments)
	}
	content, err := compose(s, arguments.Prompt, arguments.AttachmentIDs)
	if err != nil {
		return "", err
	}
	mail := messages.Mail{CallID: callID, Content: content, Await: arguments.RunInBackground != nil && !*arguments.RunInBackground}
	if arguments.Fork {
		mail.ForkSeq = s.Turn.End
	}
	if _, refusal := f.start(s, arguments.Description, arguments.Agent, arguments.Model, mail); refusal != nil {
		return "", refusal
	}
	return "", feature.ErrUnderWay
}

type sendArguments struct {
	SubagentID    string   `json:"subagent_id"`
	Message       string   `json:"message"`
	Mode          string   `json:"mode,omitempty" jsonschema:"queue (default): after its current turn; steer: during it"`
	AttachmentIDs []string `json:"attachment_ids,omitempty" jsonschema:"As for subagent"`
}

func (f *Feature) sendTool(s *feature.Session, callID string, arguments sendArguments) (string, error) {
	mode := messages.Mode(arguments.Mode)
	if mode != "" && mode != messages.Queue && mode != messages.Steer {
		return "", fmt.Errorf("%w: mode must be queue or steer", registry.ErrArguments)
	}
	if _, isChild := f.Children[arguments.SubagentID]; !isChild {
		return "", notYours(arguments.SubagentID)
	}
	content, err := compose(s, arguments.Message, arguments.AttachmentIDs)
	if err != nil {
		return "", err
	}
	f.send(s, messages.Mail{Kind: messages.MailMessage, To: arguments.SubagentID, CallID: callID, Mode: mode, Content: content})
	return "", feature.ErrUnderWay
}

func notYours(id string) error {
	return fmt.Errorf("%.80q is not one of your subagents; list_agents shows them", id)
}

type interruptArguments struct {
	AgentID string `json:"agent_id"`
}

func (f *Feature) interruptTool(s *feature.Session, callID string, arguments interruptArguments) (string, error) {
	if !messages.IsSessionID(arguments.AgentID) {
		return "", notYours(arguments.AgentID)
	}
	f.send(s, messages.Mail{Kind: messages.MailInterrupt, To: arguments.AgentID, CallID: callID})
	return "", feature.ErrUnderWay
}

func (f *Feature) listTool(*feature.Session, string, struct{}) (string, error) {
	if len(f.Children) == 0 {
		return "You have no subagents.", nil
	}
	running, finished := f.partition()
	return strings.TrimSpace(f.list(running, string(messages.Running)) + "\n" + f.list(finished, string(messages.Idle))), nil
}

// list names children for the model. A tree can hold thousands, so it names only the latest.
func (f *Feature) list(ids []string, status string) string {
	const listed = 100
	var lines []string
	if len(ids) > listed {
		lines, ids = append(lines, fmt.Sprintf("(%d earlier ones are %s too.)", len(ids)-listed, status)), ids[len(ids)-listed:]
	}
	for _, id := range ids {
		lines = append(lines, fmt.Sprintf("%s %q: %s", id, f.Children[id].Label, status))
	}
	return strings.Join(lines, "\n")
}

type reportArguments struct {
	Output string `json:"output"`
}

func (f *Feature) reportTool(s *feature.Session, _ string, arguments reportArguments) (string, error) {
	if s.Settings.ParentID() == "" {
		return "", errors.New("only a subagent can report")
	}
	content, err := compose(s, arguments.Output, nil)
	if err != nil {
		return "", err
	}
	f.send(s, messages.Mail{Kind: messages.MailReport, To: s.Settings.ParentID(), Content: content})
	return "Reported.", nil
}

// compose makes a message of an agent's text and of attachments that its own log cites.
func compose(s *feature.Session, text string, attachmentIDs []string) ([]messages.Block, error) {
	var content []messages.Block
	for _, id := range attachmentIDs {
		found, err := resolve(s.Transcript, id)
		if err != nil {
			return nil, err
		}
		for _, block := range found {
			passed := func(other messages.Block) bool { return other.Attachment.AttachmentID == block.Attachment.AttachmentID }
			if !slices.ContainsFunc(content, passed) {
				content = append(content, block)
			}
		}
	}
	if !messages.Blank(text) {
		content = append(content, messages.Text(text))
	}
	if refusal := s.Inbox.CheckContent(content); refusal != nil {
		return nil, refusal
	}
	return content, nil
}

// resolve finds the attachments that a model means. A wrong id is answered with the right ones.
func resolve(t *transcript.Transcript, id string) ([]messages.Block, error) {
	if block := t.Attachment(id); block.Cites() != nil {
		return []messages.Block{block}, nil
	}
	if id == "latest" {
		for _, entry := range slices.Backward(t.Entries) {
			if found := entry.Attachments(); len(found) > 0 {
				return found, nil
			}
		}
	}
	hint := ""
	if t.Forgot {
		hint = " To pass on one from long ago, first call read_attachment with only its id."
	}
	return nil, messages.Invalid("This conversation has no attachment %.80q.%s %s", id, hint, t.ListAttachments()).Because(messages.AttachmentNotReferenced)
}
