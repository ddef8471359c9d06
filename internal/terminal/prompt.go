package terminal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"troupe/client"
	"troupe/messages"
)

// PromptOptions say what [Prompt] sends, and where.
type PromptOptions struct {
	// Session is empty for a new one.
	Session string
	Agent   string
	Model   string
	User    string
	// Words are joined with spaces. The word "-" stands for standard input, which is
	// also read if there are no words and it is not a terminal.
	Words []string
	Attachments
	Steer bool
	// WholeRun waits for the end of the run, and not only of the turn.
	WholeRun bool
	// JSON replaces the streamed answer with one object at the end.
	JSON bool
	// Timeout, unless 0, bounds the wait for the outcome. The work goes on after it.
	Timeout time.Duration
}

// Prompt sends one message or command, and streams what comes of it. Its error
// says how the turn ended. A signal on interrupts takes the message back or
// cancels its turn; when ctx ends, the turn goes on without a reader.
func Prompt(ctx context.Context, target Target, options PromptOptions, stdio Stdio, interrupts <-chan os.Signal) error {
	ctx, release := untilInterrupt(ctx, interrupts)
	defer release()
	output := &streams{out: stdio.Out, err: stdio.Err}
	if options.JSON {
		output.out = io.Discard
	}
	p := &prompter{wholeRun: options.WholeRun, transcript: transcript{screen: &screen{display: output}}}
	err := p.run(ctx, target, options, stdio.In)
	if errors.Is(err, errInterrupted) {
		err = p.takeBack(ctx)
	}
	p.transcript.screen.endLine()
	if options.JSON && p.result.SessionID != "" {
		output.failed = writeJSON(stdio.Out, p.result)
	}
	return cmp.Or(err, output.failed)
}

// result is what --json prints.
type result struct {
	SessionID string                `json:"sessionId"`
	Command   *messages.CommandDone `json:"command,omitempty"`
	MessageID string                `json:"messageId,omitempty"`
	// Text is the last reply, and Usage that of all replies.
	Text      string                 `json:"text"`
	Output    json.RawMessage        `json:"output,omitzero"`
	Usage     messages.Usage         `json:"usage"`
	Reason    messages.TurnEndReason `json:"reason,omitempty"`
	Error     *messages.Failure      `json:"error,omitempty"`
	Questions []messages.Question    `json:"questions,omitempty"`
}

// prompter follows one submission.
type prompter struct {
	*conversation
	transcript transcript
	result     result
	wholeRun   bool
	// turnEnd is the seq of the last turn/end event.
	turnEnd uint64
	// begun says that the session works on the submission, so what happens is its answer.
	begun bool
	// goal says that the submission set a goal going, and settled that its command is done.
	goal, settled bool
}

func (p *prompter) run(ctx context.Context, target Target, options PromptOptions, stdin io.Reader) (err error) {
	if p.conversation, err = connect(ctx, target, p.transcript.screen); err != nil {
		return err
	}
	d, err := readDraft(ctx, options, stdin, p.limits)
	if err != nil {
		return err
	}
	if err := p.open(ctx, options.Session, options.Agent, options.Model, options.User); err != nil {
		return err
	}
	after, err := p.submit(ctx, d, options.Steer)
	if err != nil {
		if p.made && !p.deleteIfUnused(ctx) {
			p.screen.note("session %s", p.id)
		}
		return err
	}
	var timedOut <-chan time.Time
	if options.Timeout > 0 {
		timedOut = time.After(options.Timeout)
	}
	for updates := p.follow(ctx, p.id, after); ; {
		select {
		case <-timedOut:
			return exitf(StatusTimedOut, "no answer within %v; the session goes on, and you can follow it with: troupe chat --session %s", options.Timeout, p.id)
		case <-ctx.Done():
			return context.Cause(ctx)
		case u := <-updates:
			if over, err := p.applyUpdate(u); over {
				return err
			}
		}
	}
}

// readDraft leaves its reader behind if ctx ends, since a read from a pipe can't be interrupted.
func readDraft(ctx context.Context, options PromptOptions, stdin io.Reader, limits messages.Limits) (draft, error) {
	var d draft
	done := make(chan error, 1)
	go func() {
		var textErr, attachErr error
		d.attached, attachErr = options.addTo(nil, limits)
		if attachErr == nil {
			d.text, textErr = readText(options.Words, stdin, limits.MaxTextBytes)
		}
		done <- cmp.Or(attachErr, textErr)
	}()
	select {
	case <-ctx.Done():
		return draft{}, context.Cause(ctx)
	case err := <-done:
		if err == nil && len(d.parts()) == 0 {
			err = errors.New("there is nothing to send; give some text, as an argument or on standard input, or a --file")
		}
		return d, err
	}
}

func readText(words []string, stdin io.Reader, limit int) (string, error) {
	if len(words) == 0 && !isTerminal(stdin) {
		words = []string{"-"}
	}
	i := slices.Index(words, "-")
	if i < 0 {
		return strings.Join(words, " "), nil
	}
	piped, err := readAtMost(stdin, "standard input", limit)
	paragraphs := []string{strings.Join(words[:i], " "), strings.TrimRight(string(piped), "\r\n"), strings.Join(words[i+1:], " ")}
	return strings.Join(slices.DeleteFunc(paragraphs, messages.Blank), "\n\n"), err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// submit returns the seq after which the submission's effects begin.
func (p *prompter) submit(ctx context.Context, d draft, steer bool) (uint64, error) {
	if isCommand(d.text) {
		done, err := p.command(ctx, d)
		if err != nil {
			return 0, err
		}
		p.result.SessionID, p.result.Command = p.id, &done
		p.screen.note("session %s", p.id)
		p.screen.answer(done.Text)
		return runSeq(done), nil
	}
	mode := messages.Queue
	if steer {
		mode = messages.Steer
	}
	accepted, err := p.prompt(ctx, mode, d)
	if err != nil {
		return 0, err
	}
	p.result.SessionID, p.result.MessageID = p.id, accepted.MessageID
	p.screen.note("session %s", p.id)
	if accepted.Placement != messages.PlacedTranscript {
		p.screen.note("· %s, behind the work that is under way", accepted.Placement)
		p.transcript.waiting(p.opened.Retry)
	}
	return accepted.Seq, nil
}

// takeBack undoes what it can of the submission, and leaves other people's turns alone.
func (p *prompter) takeBack(ctx context.Context) error {
	if p.result.SessionID == "" {
		return errInterrupted
	}
	if !p.begun && p.result.MessageID != "" {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_, err := call(ctx, p.link, func(host *client.Client) (any, error) { return nil, host.Remove(ctx, p.id, p.result.MessageID) })
		if err == nil {
			return exitf(StatusInterrupted, "interrupted; the message was taken back")
		}
	} else if !p.begun {
		return exitf(StatusInterrupted, "interrupted; the command has run")
	}
	return p.cancelAndLeave(ctx)
}
