package troupe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/messages"
	"troupe/registry"
)

// submission is a request whose content may hold images.
type submission struct {
	call
	parts   []messages.Part
	reserve messages.Reserve
	// request is the request for content that was admitted.
	request func(content []messages.Block) messages.Request
	// refused, unless nil, is the request for images that were not.
	refused func(*messages.Error) messages.Request
}

// submit is the path of every message: reserve a place, admit the images beside
// the session, then deliver text and references. Bytes never enter a mailbox.
func submit[T any](ctx context.Context, t *Tenant, s submission) (T, error) {
	var none T
	if err := t.checkParts(s.parts); err != nil {
		return none, err
	}
	target, err := t.resolve(ctx, s.id, keyOnly)
	if err != nil {
		return none, err
	}
	return exchange[T](ctx, s.by(t), func(rpc *messages.RPC) messages.Reply {
		key, ticket := target.Key, routing.NewTicket()
		send := func(request messages.Request) messages.Reply { return t.send(ctx, key, ticket, rpc, request) }
		if !slices.ContainsFunc(s.parts, func(part messages.Part) bool { return part.Type != messages.BlockText }) {
			return send(s.request(textBlocks(s.parts)))
		}

		defer t.host.node.Router.Withdraw(key, ticket)
		s.reserve.OnlyFiles = !slices.ContainsFunc(s.parts, func(part messages.Part) bool { return part.Type == messages.BlockImage })
		reply := send(&s.reserve)
		if reply.Refusal == nil && reply.JSON == nil {
			admitting, done := context.WithCancel(ctx)
			defer done()
			content, err := t.host.tree.Attachments.AdmitPromptContent(admitting, s.parts)
			if err == nil {
				return send(s.request(content))
			}
			reply.Refusal = refusal.For(err, key.ID, &t.host.log)
		}
		if s.refused != nil && reply.Refusal != nil && reply.Refusal.Reason != "" {
			return send(s.refused(reply.Refusal))
		}
		return reply
	})
}

// checkParts refuses, before any work is done, content of which some would be ignored.
func (t *Tenant) checkParts(parts []messages.Part) error {
	if len(parts) > messages.MaxParts {
		return messages.Errorf(messages.RequestTooLarge, "content has %d parts; the limit is %d", len(parts), messages.MaxParts)
	}
	size := 0
	for i, part := range parts {
		size += len(part.Text)
		if err := part.Check(); err != nil {
			return messages.Invalid("content[%d] %v", i, err)
		}
	}
	if refused := t.host.limits.CheckText(size); refused != nil {
		return refused
	}
	return nil
}

func textBlocks(parts []messages.Part) []messages.Block {
	if parts == nil {
		return nil
	}
	blocks := make([]messages.Block, len(parts))
	for i, part := range parts {
		blocks[i] = messages.Text(part.Text)
	}
	return blocks
}

func checkMode(mode messages.Mode) error {
	if mode != "" && mode != messages.Queue && mode != messages.Steer {
		return messages.Invalid(`mode is %.40q; it must be "queue" or "steer"`, mode)
	}
	return nil
}

// Prompt sends a message, and returns once it is durable. [Tenant.Await] waits for the answer.
func (t *Tenant) Prompt(ctx context.Context, id string, request messages.PromptRequest) (messages.Accepted, error) {
	return t.prompt(ctx, id, "prompt", request)
}

func (t *Tenant) prompt(ctx context.Context, id, route string, request messages.PromptRequest) (messages.Accepted, error) {
	if err := checkMode(request.Mode); err != nil {
		return messages.Accepted{}, err
	}
	start := time.Now()
	request.Mode = cmp.Or(request.Mode, messages.Queue)
	accepted, err := submit[messages.Accepted](ctx, t, submission{
		call:    call{id, route, request.RPCID, &request},
		parts:   request.Content,
		reserve: messages.Reserve{For: messages.ForPrompt},
		request: func(content []messages.Block) messages.Request {
			return &messages.Prompt{RPCID: request.RPCID, Mode: request.Mode, Content: content, OutputSchema: request.OutputSchema, ClientData: request.ClientData}
		},
	})
	if err == nil {
		t.host.metrics.AcceptSeconds.Observe(time.Since(start).Seconds())
	}
	return accepted, err
}

// Ask sends text as a follow-up and waits for its answer.
func (t *Tenant) Ask(ctx context.Context, id, text string) (messages.Answer, error) {
	accepted, err := t.Prompt(ctx, id, messages.PromptRequest{Content: []messages.Part{{Type: messages.BlockText, Text: text}}})
	if err != nil {
		return messages.Answer{}, err
	}
	return t.Await(ctx, id, accepted)
}

// Edit changes the text or the list of a message that has not been claimed.
func (t *Tenant) Edit(ctx context.Context, id, messageID string, request messages.EditRequest) (messages.InboxItem, error) {
	if err := checkMode(request.Mode); err != nil {
		return messages.InboxItem{}, err
	}
	if err := t.expectInbox(ctx, id); err != nil {
		return messages.InboxItem{}, err
	}
	return ask[messages.InboxItem](ctx, t, call{id: id}, &messages.Edit{MessageID: messageID, EditRequest: request})
}

// Remove takes back a message that has not been claimed.
func (t *Tenant) Remove(ctx context.Context, id, messageID string) error {
	_, err := ask[any](ctx, t, call{id: id}, &messages.Remove{MessageID: messageID})
	return err
}

// Cancel ends the running turn at once. Messages that wait start the next, unless they are cleared.
func (t *Tenant) Cancel(ctx context.Context, id string, request messages.CancelRequest) (messages.Cancelled, error) {
	if request.ClearInbox && request.RPCID != "" {
		// A repeat reads the cleared messages from its receipt.
		head, err := t.resolve(ctx, id, withHead)
		if err == nil {
			err = history.ExpectState(ctx, head)
		}
		if err != nil {
			return messages.Cancelled{}, err
		}
	}
	return ask[messages.Cancelled](ctx, t, call{id, "cancel", request.RPCID, &request}, (*messages.Cancel)(&request))
}

// Retry runs a last turn that failed again, with no new message, or ends a turn's wait for
// its model now. It returns once that is durable, with the session but not its inbox.
func (t *Tenant) Retry(ctx context.Context, id string, request messages.RetryRequest) (messages.Session, error) {
	return ask[messages.Session](ctx, t, call{id, "retry", request.RPCID, &request}, &messages.Retry{})
}

// Command runs a line such as "/goal rebuild the cathedral". A known command that
// refuses is no error here: its result has the kind [messages.CommandError].
func (t *Tenant) Command(ctx context.Context, id string, request messages.CommandRequest) (messages.CommandDone, error) {
	name, args, ok := registry.ParseCommand(request.Line)
	if !ok {
		return messages.CommandDone{}, messages.Errorf(messages.CommandUnknown, "%.80q is not a command: one is a slash and a name, as in /goal", request.Line)
	}
	if refused := t.host.limits.CheckText(len(args)); refused != nil {
		return messages.CommandDone{}, refused
	}
	var parts []messages.Part
	for _, image := range request.Images {
		parts = append(parts, image.Part())
	}
	for _, file := range request.Files {
		parts = append(parts, file.FilePart())
	}
	return submit[messages.CommandDone](ctx, t, submission{
		call:    call{id, "command", request.RPCID, &request},
		parts:   parts,
		reserve: messages.Reserve{For: messages.ForCommand, Name: name},
		request: func(attachments []messages.Block) messages.Request {
			return &messages.RunCommand{RPCID: request.RPCID, Name: name, Args: args, Attachments: attachments}
		},
		refused: func(why *messages.Error) messages.Request {
			return &messages.RunCommand{RPCID: request.RPCID, Name: name, Args: args, Refusal: why}
		},
	})
}

// Answer answers a question of the session or of one of its descendants. The first answer wins.
func (t *Tenant) Answer(ctx context.Context, id, questionID string, request messages.AnswerRequest) (messages.QuestionAnswered, error) {
	owner, questionID, err := t.findQuestion(ctx, id, questionID)
	if err != nil {
		return messages.QuestionAnswered{}, err
	}
	return t.answer(ctx, owner, questionID, request)
}

// AnswerCall is [Tenant.Answer] for the open question of one of the session's own tool calls.
func (t *Tenant) AnswerCall(ctx context.Context, id, callID string, request messages.AnswerRequest) (messages.QuestionAnswered, error) {
	if len(callID) > maxRPCID {
		return messages.QuestionAnswered{}, messages.Errorf(messages.QuestionNotFound, "this session has no call %.80q", callID)
	}
	return t.answer(ctx, id, messages.CallQuestion+callID, request)
}

func (t *Tenant) answer(ctx context.Context, owner, questionID string, request messages.AnswerRequest) (messages.QuestionAnswered, error) {
	return submit[messages.QuestionAnswered](ctx, t, submission{
		call:    call{owner, "answer/" + questionID, request.RPCID, &request},
		parts:   t.host.tree.Attachments.SpillText(request.Content),
		reserve: messages.Reserve{For: messages.ForAnswer, Name: questionID},
		request: func(content []messages.Block) messages.Request {
			return &messages.Respond{
				QuestionID: questionID, Approve: request.Approve, Text: request.Text, Content: content, IsError: request.IsError,
			}
		},
	})
}

// Claim takes a call of a client's tool, in the session or one of its descendants, for
// the caller alone. Every later caller is refused with [messages.RequestConflict]. If no
// answer comes within the lease, the model is told that the call's outcome is unknown.
func (t *Tenant) Claim(ctx context.Context, id, questionID string, request messages.ClaimRequest) (messages.QuestionClaimed, error) {
	owner, questionID, err := t.findQuestion(ctx, id, questionID)
	if err != nil {
		return messages.QuestionClaimed{}, err
	}
	claimed, err := ask[messages.QuestionClaimed](ctx, t, call{owner, "claim/" + questionID, request.RPCID, &request},
		&messages.Claim{QuestionID: questionID, LeaseSeconds: request.LeaseSeconds})
	// A repeat gets the first answer, which must not set a client to work once the model has gone on.
	if err == nil && !time.Now().Before(claimed.ClaimedUntil) {
		return messages.QuestionClaimed{}, messages.Errorf(messages.RequestConflict, "the lease on the question %s has run out; do not run its call", questionID)
	}
	return claimed, err
}

// findQuestion returns the session to ask about a question, and the question's id to ask with.
func (t *Tenant) findQuestion(ctx context.Context, id, questionID string) (owner, question string, _ error) {
	owner, _, ok := messages.ParseItemID(questionID, messages.QuestionItem)
	err := t.within(ctx, owner, id)
	if !ok || messages.CodeOf(err) == messages.SessionNotFound {
		// The session itself says that it has no such question.
		return id, questionID[:min(len(questionID), 80)], nil
	}
	return owner, questionID, err
}
