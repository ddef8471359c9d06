package session

import (
	"errors"
	"fmt"
	"slices"

	"troupe/messages"
	"troupe/registry"
)

// builtinCommand is part of the decision, so what it changes is committed with
// its command/done event.
type builtinCommand struct {
	messages.CommandInfo
	// run returns the text of a success, or errUnderWay if a later decision closes
	// the command. It emits nothing if it returns any other error.
	run func(d *decision, call commandCall) (string, error)
}

var builtinCommands = []builtinCommand{goalCommand, planCommand, modelCommand, compactCommand}

// commandCall is a command that is open.
type commandCall struct {
	ticket messages.Ticket
	id     string
	rpcID  string
	name   string
	args   string
	images []messages.Block
}

// handler is a program's command whose handler runs.
type handler struct {
	job Job
	commandCall
}

const interrupted = "the host restarted while the command ran, and nothing was changed"

// runCommand is the executor: whoever calls, a command gets its whole envelope or is not run.
func (d *decision) runCommand(ticket messages.Ticket, request *messages.RunCommand) {
	command, found := d.Offer.Command(request.Name)
	if !found {
		d.reply(ticket, nil, unknownCommand(request.Name))
		return
	}
	call := commandCall{ticket, d.nextID(messages.CommandItem), request.RPCID, request.Name, request.Args, request.Images}
	d.emit(&messages.CommandRun{CommandID: call.id, RPCID: call.rpcID, Name: call.name, Args: call.args})

	refusal := request.Refusal
	if refusal == nil && len(call.images) > 0 {
		refusal = d.commandSeesImages(call.name)
	}
	if refusal != nil {
		d.closeCommand(call, "", refusal)
		return
	}
	if text, err := d.startCommand(command, call); !errors.Is(err, errUnderWay) {
		d.closeCommand(call, text, err)
		return
	}
	d.out.Replies = append(d.out.Replies, Reply{Ticket: ticket, Value: *interruptedCommand(call.id), Provisional: true})
}

func unknownCommand(name string) *messages.Error {
	return messages.Errorf(messages.CommandUnknown, "there is no command /%s", name)
}

func interruptedCommand(id string) *messages.CommandDone {
	return &messages.CommandDone{CommandID: id, Kind: messages.CommandError, Text: interrupted}
}

func (d *decision) commandSeesImages(name string) *messages.Error {
	switch command, found := d.Offer.Command(name); {
	case !found:
		return unknownCommand(name)
	case !command.TakesImages():
		return takesNoImages("/" + name)
	default:
		return d.seesImages()
	}
}

func takesNoImages(form string) *messages.Error {
	return messages.Errorf(messages.SessionAttachmentInvalid, "%s takes no images; remove them, or send them in a message", form).
		Because(messages.CommandTakesNoImages)
}

func (d *decision) startCommand(command registry.Command, call commandCall) (string, error) {
	if i := slices.IndexFunc(builtinCommands, func(c builtinCommand) bool { return c.Name == call.name }); i >= 0 {
		return builtinCommands[i].run(d, call)
	}
	job := d.newJob()
	d.handlers = append(d.handlers, handler{job, call})
	d.effect(RunHandler{Job: job, Command: command, Call: registry.CommandCall{
		Session: d.key(), Args: call.args, Images: cloneImages(call.images),
	}})
	return "", errUnderWay
}

// cloneImages keeps a handler from changing the references that were admitted.
func cloneImages(images []messages.Block) []messages.Block {
	var copies []messages.Block
	for _, ref := range messages.ImagesOf(images) {
		copies = append(copies, messages.Image(ref))
	}
	return copies
}

func (d *decision) closeCommand(call commandCall, text string, err error) {
	done := &messages.CommandDone{CommandID: call.id, Kind: messages.CommandSuccess, Text: text}
	if err != nil {
		done.Kind, done.Text, done.Reason = messages.CommandError, err.Error(), messages.ReasonOf(err)
	}
	done.Text = shorten(done.Text, maxResultText)
	d.emit(done)
	d.reply(call.ticket, *done, nil)
}

// sendForCommand puts a message that checkMessage has passed in the inbox.
func (d *decision) sendForCommand(call commandCall, mode messages.Mode, content []messages.Block) {
	d.accept(mode, messages.InboxItem{RPCID: call.rpcID, Source: messages.FromCommand, Sender: call.name, Content: content})
}

func (d *decision) takeHandler(matches func(handler) bool) (handler, bool) {
	i := slices.IndexFunc(d.handlers, matches)
	if i < 0 {
		return handler{}, false
	}
	taken := d.handlers[i]
	d.handlers = slices.Delete(d.handlers, i, i+1)
	return taken, true
}

func (d *decision) handlerFinished(job Job, result HandlerFinished) {
	h, running := d.takeHandler(func(h handler) bool { return h.job == job })
	if !running {
		return
	}
	err := result.Err
	if err == nil {
		err = d.sendOutput(h.commandCall, result.Output)
	}
	d.closeCommand(h.commandCall, result.Output.Text, err)
}

// sendOutput holds a handler to the contract: it sends every image that it was
// given, in order, and no other.
func (d *decision) sendOutput(call commandCall, output registry.CommandOutput) error {
	var content []messages.Block
	images := call.images
	for _, block := range output.Send {
		switch {
		case block.Type == messages.BlockText:
			content = append(content, messages.Text(block.Text))
		case len(images) > 0 && block.Attachment != nil && block.Attachment.AttachmentID == images[0].Attachment.AttachmentID:
			content, images = append(content, images[0]), images[1:]
		default:
			return fmt.Errorf("/%s may send only text and the images that it was given, in order", call.name)
		}
	}
	if len(images) > 0 {
		return fmt.Errorf("/%s did not pass on its images, so nothing was sent", call.name)
	}
	if len(content) == 0 {
		return nil
	}
	if refusal := d.checkMessage(content); refusal != nil {
		return refusal
	}
	d.sendForCommand(call, output.Mode, content)
	return nil
}

// abandonCommand stops a slow command whose caller has gone away.
func (d *decision) abandonCommand(ticket messages.Ticket) {
	const why = "its caller went away"
	if h, running := d.takeHandler(func(h handler) bool { return h.ticket == ticket }); running {
		d.effect(Stop{h.job})
		d.closeCommand(h.commandCall, "", fmt.Errorf("/%s was stopped: %s", h.name, why))
	} else if d.summariser != nil && d.Compaction.CommandID != "" && d.summariser.ticket == ticket {
		d.abortCompaction(why)
	}
}

// closeInterrupted closes the compaction and commands that no machine is running.
func (d *decision) closeInterrupted() {
	if d.Compaction != nil {
		d.emit(&messages.CompactionEnded{Error: &messages.Failure{Kind: messages.FailureRestart, Message: "the session was restarted"}})
	}
	for len(d.Commands) > 0 {
		d.emit(interruptedCommand(d.Commands[0]))
	}
}
