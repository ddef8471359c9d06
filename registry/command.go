package registry

import (
	"context"
	"regexp"
	"strings"
	"time"
	"unicode"

	"troupe/messages"
)

// CommandTimeout bounds a command's handler.
const CommandTimeout = time.Minute

// Command is a line such as "/plan" that the host runs itself, instead of sending it to the model.
type Command struct {
	messages.CommandInfo
	// Run is called on a goroutine of its own, and should return when ctx ends.
	// An error refuses the command, and neither its text nor its attachments are sent.
	Run func(ctx context.Context, call CommandCall) (CommandOutput, error)
}

// CommandCall is one use of a command: its arguments and its attachments.
type CommandCall struct {
	Session messages.Key
	// Args is the rest of the line, trimmed.
	Args string
	// Images are admitted image blocks, in order. They come only to a command
	// whose descriptor takes them, and its output must send every one.
	Images []messages.Block
	// Files are the admitted file blocks, on the same terms.
	Files []messages.Block
}

// CommandOutput is committed whole, with the command/done event.
type CommandOutput struct {
	// Text is shown to the caller.
	Text string
	// Send, unless empty, is a message for the model: text, and the call's images and files.
	Send []messages.Block
	Mode messages.Mode
}

var commandName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// ParseCommand splits "/Name the rest". ok is false for a line that is not a
// command, such as "/usr/bin is missing".
func ParseCommand(line string) (name, args string, ok bool) {
	name, ok = strings.CutPrefix(line, "/")
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		name, args = name[:end], strings.TrimSpace(name[end:])
	}
	name = strings.ToLower(name)
	return name, args, ok && commandName.MatchString(name)
}
