package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
	"troupe/registry"
)

// mayDelegate hides the tools from a child that is too deep to have children.
func mayDelegate(d *decision) bool { return len(d.Settings.Ancestors) < d.Limits.MaxDepth }

type subagentArguments struct {
	Description     string   `json:"description" jsonschema:"A label of a few words"`
	Prompt          string   `json:"prompt" jsonschema:"The whole task"`
	Model           string   `json:"model,omitempty" jsonschema:"Omit to use your own"`
	Fork            bool     `json:"fork,omitempty" jsonschema:"Give it this conversation's finished turns"`
	RunInBackground *bool    `json:"run_in_background,omitempty" jsonschema:"Default true; false waits and returns its answer"`
	AttachmentIDs   []string `json:"attachment_ids,omitempty" jsonschema:"Images to pass on: sha256 ids, or \"latest\" for those of the last message that had any"`
}

var subagentTool = newBuiltin(builtin{
	ToolSpec: messages.ToolSpec{
		Name: "subagent",
		Description: "Start a subagent on a separate task, and get its id. It sees only your prompt, unless you fork. " +
			"Start several at once for parallel work. Each sends you a message when it finishes: end your turn to wait, don't poll.",
	},
	offered: mayDelegate,
}, func(d *decision, callID string, arguments subagentArguments) (string, error) {
	content, err := d.compose(arguments.Prompt, arguments.AttachmentIDs)
	if err != nil {
		return "", err
	}
	start := messages.Mail{CallID: callID, Content: content, Await: arguments.RunInBackground != nil && !*arguments.RunInBackground}
	if arguments.Fork {
		start.ForkSeq = d.Last.End
	}
	if _, refusal := d.startChild(arguments.Description, arguments.Model, start); refusal != nil {
		return "", refusal
	}
	return "", errUnderWay
})

type sendMessageArguments struct {
	SubagentID    string   `json:"subagent_id"`
	Message       string   `json:"message"`
	Mode          string   `json:"mode,omitempty" jsonschema:"queue (default): after its current turn; steer: during it"`
	AttachmentIDs []string `json:"attachment_ids,omitempty" jsonschema:"As for subagent"`
}

var sendMessageTool = newBuiltin(builtin{
	ToolSpec: messages.ToolSpec{Name: "send_message", Description: "Send a message to one of your subagents, running or finished. It keeps its history."},
	offered:  mayDelegate,
}, func(d *decision, callID string, arguments sendMessageArguments) (string, error) {
	mode := messages.Mode(arguments.Mode)
	if mode != "" && mode != messages.Queue && mode != messages.Steer {
		return "", fmt.Errorf("%w: mode must be queue or steer", registry.ErrArguments)
	}
	if _, isChild := d.Family.Children[arguments.SubagentID]; !isChild {
		return "", notYours(arguments.SubagentID)
	}
	content, err := d.compose(arguments.Message, arguments.AttachmentIDs)
	if err != nil {
		return "", err
	}
	d.send(messages.Mail{Kind: messages.MailMessage, To: arguments.SubagentID, CallID: callID, Mode: mode, Content: content})
	return "", errUnderWay
})

func notYours(id string) error {
	return fmt.Errorf("%.80q is not one of your subagents; list_agents shows them", id)
}

type interruptArguments struct {
	AgentID string `json:"agent_id"`
}

var interruptAgentTool = newBuiltin(builtin{
	ToolSpec: messages.ToolSpec{Name: "interrupt_agent", Description: "Cancel the current turn of a subagent, or of one below it.", ReadOnly: true},
	offered:  mayDelegate,
}, func(d *decision, callID string, arguments interruptArguments) (string, error) {
	if !messages.IsSessionID(arguments.AgentID) {
		return "", notYours(arguments.AgentID)
	}
	d.send(messages.Mail{Kind: messages.MailInterrupt, To: arguments.AgentID, CallID: callID})
	return "", errUnderWay
})

var listAgentsTool = newBuiltin(builtin{
	ToolSpec: messages.ToolSpec{Name: "list_agents", Description: "List your subagents and their status.", ReadOnly: true},
	offered:  mayDelegate,
}, func(d *decision, _ string, _ struct{}) (string, error) {
	if len(d.Family.Children) == 0 {
		return "You have no subagents.", nil
	}
	var lines []string
	for _, id := range d.Family.childIDs() {
		status := messages.Idle
		if d.Family.running(id) {
			status = messages.Running
		}
		lines = append(lines, fmt.Sprintf("%s %q: %s", id, d.Family.Children[id].Label, status))
	}
	return strings.Join(lines, "\n"), nil
})

type reportArguments struct {
	Output string `json:"output"`
}

var reportTool = newBuiltin(builtin{
	ToolSpec: messages.ToolSpec{
		Name:        "report",
		Description: "Send a finding to the agent that started you, and go on working. Your last message reaches it anyway.",
		ReadOnly:    true,
	},
	offered: func(d *decision) bool { return d.parent() != "" },
}, func(d *decision, _ string, arguments reportArguments) (string, error) {
	if d.parent() == "" {
		return "", errors.New("only a subagent can report")
	}
	content, err := d.compose(arguments.Output, nil)
	if err != nil {
		return "", err
	}
	d.send(messages.Mail{Kind: messages.MailReport, To: d.parent(), Content: content})
	return "Reported.", nil
})

// mailCallSettled gives a call the receiver's answer to its mail.
func (d *decision) mailCallSettled(call Call, kind messages.MailKind, refusal *messages.Error) {
	switch {
	case refusal != nil:
		d.finish(call.ID, messages.ToolFailed, say("%s", explain(refusal)))
	case call.Await:
	case kind == messages.MailStart:
		d.finish(call.ID, "", say("Started subagent %s. You will get a message when it finishes.", call.To))
	case kind == messages.MailInterrupt:
		d.finish(call.ID, "", say("Interrupted %s.", call.To))
	default:
		d.finish(call.ID, "", say("Delivered to %s. You will get a message when it finishes.", call.To))
	}
}

// compose makes a message of an agent's text and of images that its own log cites.
func (d *decision) compose(text string, attachmentIDs []string) ([]messages.Block, error) {
	var content []messages.Block
	for _, id := range attachmentIDs {
		refs, err := d.Transcript.resolve(id)
		if err != nil {
			return nil, err
		}
		for _, ref := range refs {
			passed := func(block messages.Block) bool { return block.Attachment.AttachmentID == ref.AttachmentID }
			if !slices.ContainsFunc(content, passed) {
				content = append(content, messages.Image(ref))
			}
		}
	}
	if !messages.Blank(text) {
		content = append(content, messages.Text(text))
	}
	if refusal := d.checkContent(content); refusal != nil {
		return nil, refusal
	}
	return content, nil
}

// resolve finds the images that a model means. A model sees pictures but not
// their ids, so it can say "latest", and a wrong id is answered with the right ones.
func (t *Transcript) resolve(id string) ([]messages.Ref, error) {
	const listed = 20
	if ref, found := t.image(id); found {
		return []messages.Ref{ref}, nil
	}
	if id == "latest" {
		for _, entry := range slices.Backward(t.Entries) {
			if refs := entry.images(); len(refs) > 0 {
				return refs, nil
			}
		}
	}
	known := "It has none."
	if len(t.Images) > 0 {
		known = "Its last images are:"
		for _, ref := range t.Images[max(len(t.Images)-listed, 0):] {
			known += "\n" + describe(ref)
		}
	}
	return nil, invalid("This conversation has no image %.80q. %s", id, known).Because(messages.AttachmentNotReferenced)
}
