package feature

import (
	"errors"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
	"troupe/registry"
)

// ErrUnderWay says that a later decision will close the call or the command.
var ErrUnderWay = errors.New("under way")

// Tool is a built-in tool. It runs as part of a decision, so its effect and its
// result are committed together. Its functions are given the feature that lists it.
type Tool struct {
	messages.ToolSpec
	// Parallel lets a call that waits overlap others, as one of a read-only tool does.
	Parallel bool
	// Tailor, unless nil, changes the spec for one session.
	Tailor func(s *Session, spec messages.ToolSpec) messages.ToolSpec
	// OptIn keeps the tool from every session whose allowedTools, or agent's, lack its exact name. Any
	// other tool may have that name, and then takes its place.
	OptIn bool
	// Run returns the result, or [ErrUnderWay] once it has asked a question, sent
	// mail or begun to read. It emits nothing if it returns any other error.
	Run func(f Feature, s *Session, callID string, arguments []byte) (string, error)
	// CheckAnswer refuses an answer that does not suit the tool's question, and
	// Answer turns one that does into the call's result.
	CheckAnswer func(*messages.Respond) *messages.Error
	Answer      func(f Feature, s *Session, answer *messages.Respond) []messages.Block
	// Delivered returns the result of a call whose mail has arrived, or nil if the call waits on.
	Delivered func(mail *messages.Mail) []messages.Block
}

// SpecFor returns the tool as a session's model is told of it.
func (t *Tool) SpecFor(s *Session) messages.ToolSpec {
	if t.Tailor == nil {
		return t.ToolSpec
	}
	return t.Tailor(s, t.ToolSpec)
}

// SchemaOf returns the schema of a tool whose arguments are the given struct.
func SchemaOf[Arguments any]() registry.Arguments[Arguments] {
	schema, err := registry.ArgumentsFor[Arguments]()
	if err != nil {
		panic(err)
	}
	return schema
}

// NewTool completes a tool with run, and with the schema of run's arguments.
func NewTool[F Feature, Arguments any](tool Tool, run func(f F, s *Session, callID string, arguments Arguments) (string, error)) *Tool {
	schema := SchemaOf[Arguments]()
	tool.InputSchema = schema.Schema
	tool.Run = func(f Feature, s *Session, callID string, text []byte) (string, error) {
		arguments, err := schema.Decode(text)
		if err != nil {
			return "", err
		}
		return run(f.(F), s, callID, arguments)
	}
	return &tool
}

// Access says whether a session has a built-in tool.
type Access int

const (
	// IfAllowed leaves it to the session's allowedTools.
	IfAllowed Access = iota
	// Implied is IfAllowed for a tool that the session's agent need not list.
	Implied
	// Unlisted keeps the tool out of requests. A call of it still runs, and so can explain itself.
	Unlisted
	// Always overrides allowedTools, for a tool that is the only way out of a mode.
	Always
)

// Command is a built-in command. What it changes is committed with its command/done event.
type Command struct {
	messages.CommandInfo
	// Run returns the text of a success. It emits nothing if it returns an error.
	Run func(f Feature, s *Session, call CommandCall) (string, error)
	// StartsWork reports whether a call can start a turn, and so counts towards the
	// tenant's limit on them. It is nil if none can.
	StartsWork func(call CommandCall) bool
}

// CommandCall is one use of a command.
type CommandCall struct {
	RPCID string
	Name  string
	Args  string
	// Attachments are the images and files that came with it.
	Attachments []messages.Block
}

// Message returns a message from the command, for the inbox.
func (c CommandCall) Message(content []messages.Block) messages.InboxItem {
	return messages.InboxItem{RPCID: c.RPCID, Source: messages.FromCommand, Sender: c.Name, Content: content}
}

// RefuseAttachments is for a form of a command that takes none, and came with some.
func (c CommandCall) RefuseAttachments(form string) *messages.Error {
	if blocks.HasImages(c.Attachments) {
		return TakesNoImages(form)
	}
	return TakesNoFiles(form)
}

// TakesNoFiles refuses the files that came with a form of a command.
func TakesNoFiles(form string) *messages.Error {
	return messages.Errorf(messages.SessionAttachmentInvalid, "%s takes no files; remove them, or send them in a message", form).
		Because(messages.CommandTakesNoFiles)
}

// TakesNoImages refuses the images that came with a form of a command.
func TakesNoImages(form string) *messages.Error {
	return messages.Errorf(messages.SessionAttachmentInvalid, "%s takes no images; remove them, or send them in a message", form).
		Because(messages.CommandTakesNoImages)
}
