package session

import (
	"errors"
	"fmt"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
	"troupe/registry"
)

// commandRuns holds the commands of programs whose handlers are running.
type commandRuns []commandCall

// commandCall is a command that is open.
type commandCall struct {
	feature.CommandCall
	ticket messages.Ticket
	id     string
	// job is that of its handler, if it has one.
	job Job
	// cause is the span of its caller, while its handler runs.
	cause messages.TraceContext
}

// run is the one way in: whoever calls, a command gets its whole envelope or is not run.
func (c *commandRuns) run(d *decision, ticket messages.Ticket, request *messages.RunCommand) {
	command, found := d.Offer.Command(request.Name)
	if !found {
		d.reply(ticket, nil, unknownCommand(request.Name))
		return
	}
	call := commandCall{
		CommandCall: feature.CommandCall{RPCID: request.RPCID, Name: request.Name, Args: request.Args, Attachments: request.Attachments},
		ticket:      ticket, id: d.NextID(messages.CommandItem),
	}
	if call.startsWork() {
		if refusal := d.admitTurn(); refusal != nil {
			d.reply(ticket, nil, refusal)
			return
		}
	}
	d.Emit(&messages.CommandRun{CommandID: call.id, RPCID: call.RPCID, Name: call.Name, Args: call.Args})

	refusal := request.Refusal
	if refusal == nil && len(call.Attachments) > 0 {
		refusal = checkCommandTakes(d, call.Name, blocks.HasImages(call.Attachments), blocks.HasFiles(call.Attachments))
	}
	if refusal != nil {
		call.close(d, "", refusal)
		return
	}
	if text, err := c.start(d, command, call); !errors.Is(err, feature.ErrUnderWay) {
		call.close(d, text, err)
		return
	}
	d.out.Replies = append(d.out.Replies, Reply{Ticket: ticket, Value: *interruptedCommand(call.id), Provisional: true})
}

// startsWork is false for a program's command, which is held to the quota if its handler sends a message.
func (c commandCall) startsWork() bool {
	builtin := builtinCommands[c.Name]
	return c.Name == compactCommand.Name || builtin.StartsWork != nil && builtin.StartsWork(c.CommandCall)
}

func unknownCommand(name string) *messages.Error {
	return messages.Errorf(messages.CommandUnknown, "there is no command /%s", name)
}

func interruptedCommand(id string) *messages.CommandDone {
	return &messages.CommandDone{CommandID: id, Kind: messages.CommandError, Text: "the host restarted while the command ran, and nothing was changed"}
}

func checkCommandTakes(d *decision, name string, images, files bool) *messages.Error {
	switch command, found := d.Offer.Command(name); {
	case !found:
		return unknownCommand(name)
	case images && !command.TakesImages():
		return feature.TakesNoImages("/" + name)
	case files && !command.TakesFiles():
		return feature.TakesNoFiles("/" + name)
	case images:
		return settings.CheckTakesImages(&d.Settings, d.Offer)
	default:
		return nil
	}
}

func (c *commandRuns) start(d *decision, command registry.Command, call commandCall) (string, error) {
	if call.Name == compactCommand.Name {
		return runCompact(d, call)
	}
	if builtin, found := builtinCommands[call.Name]; found {
		return builtin.Run(d.Features.All()[builtin.owner], &d.session, call.CommandCall)
	}
	call.job, call.cause = d.newJob(), d.cause()
	*c = append(*c, call)
	d.effect(RunHandler{Job: call.job, Command: command, Call: registry.CommandCall{
		Session: d.key(), Args: call.Args,
		Images: copiesOf(call.Attachments, messages.BlockImage), Files: copiesOf(call.Attachments, messages.BlockFile),
	}})
	return "", feature.ErrUnderWay
}

// copiesOf returns the blocks of one kind as copies, so that a handler can't change what was admitted.
func copiesOf(attachments []messages.Block, kind messages.BlockType) (copies []messages.Block) {
	for _, block := range attachments {
		if block.Type != kind {
			continue
		}
		block.Attachment, block.Pictures = new(*block.Attachment), slices.Clone(block.Pictures)
		if block.Attachment.IsFile() {
			block.Attachment.Derived = new(*block.Attachment.Derived)
		}
		copies = append(copies, block)
	}
	return copies
}

func (c commandCall) close(d *decision, text string, err error) {
	done := &messages.CommandDone{CommandID: c.id, Kind: messages.CommandSuccess, Text: text}
	if err != nil {
		done.Kind, done.Text, done.Reason = messages.CommandError, err.Error(), messages.ReasonOf(err)
	}
	done.Text = blocks.Shorten(done.Text, maxResultText)
	d.Emit(done)
	d.reply(c.ticket, *done, nil)
}

func (c *commandRuns) take(matches func(commandCall) bool) (commandCall, bool) {
	i := slices.IndexFunc(*c, matches)
	if i < 0 {
		return commandCall{}, false
	}
	taken := (*c)[i]
	*c = slices.Delete(*c, i, i+1)
	return taken, true
}

func (c *commandRuns) finished(d *decision, job Job, result HandlerFinished) {
	call, running := c.take(func(call commandCall) bool { return call.job == job })
	if !running {
		return
	}
	d.setCause(call.cause)
	err := result.Err
	if err == nil {
		err = call.send(d, result.Output)
	}
	call.close(d, result.Output.Text, err)
}

// send holds a handler to the contract: it sends every image and every file that it was
// given, each kind in order, and no other.
func (c commandCall) send(d *decision, output registry.CommandOutput) error {
	var content []messages.Block
	due := slices.Clone(c.Attachments)
	for _, block := range output.Send {
		switch next := slices.IndexFunc(due, func(given messages.Block) bool { return given.Type == block.Type }); {
		case block.Type == messages.BlockText:
			content = append(content, messages.Text(block.Text))
		case next >= 0 && block.Cites() != nil && block.Cites().AttachmentID == due[next].Cites().AttachmentID:
			content = append(content, due[next])
			due = slices.Delete(due, next, next+1)
		default:
			return fmt.Errorf("/%s may send only text and the images and files that it was given, in order", c.Name)
		}
	}
	if len(due) > 0 {
		return fmt.Errorf("/%s did not pass on its %ss, so nothing was sent", c.Name, due[0].Type)
	}
	if len(content) == 0 {
		return nil
	}
	if refusal := d.admitMessage(content); refusal != nil {
		return refusal
	}
	d.session.Inbox.Add(output.Mode, c.Message(content))
	return nil
}

// abandon stops a slow command whose caller has gone away.
func (c *commandRuns) abandon(d *decision, ticket messages.Ticket) {
	const why = "its caller went away"
	if call, running := c.take(func(call commandCall) bool { return call.ticket == ticket }); running {
		d.effect(Stop{call.job})
		call.close(d, "", fmt.Errorf("/%s was stopped: %s", call.Name, why))
	} else if d.compaction != nil && d.Compaction.CommandID != "" && d.compaction.ticket == ticket {
		d.compaction.abort(d, why)
	}
}
