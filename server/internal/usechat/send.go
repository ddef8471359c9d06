package usechat

import (
	"cmp"
	"slices"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// serveSend tells apart the four things that useChat posts: a new message, an edit, a regeneration, and answers.
func serveSend(c *gate.Call, agent string, request ChatRequest) error {
	regenerates := request.Trigger == regenerateMessage
	switch {
	case !regenerates && cmp.Or(request.Trigger, submitMessage) != submitMessage:
		return messages.Invalid("trigger is %.40q; it must be %q or %q", request.Trigger, submitMessage, regenerateMessage)
	case len(request.Messages) == 0:
		return messages.Invalid("messages is empty; it must end with the user's message")
	}
	message := request.Messages[len(request.Messages)-1]
	named := slices.IndexFunc(request.Messages, func(m SentMessage) bool { return m.ID == request.MessageID && m.Role == messages.RoleAssistant })
	if named >= 0 {
		message = request.Messages[named]
	}
	if !regenerates && cmp.Or(request.MessageID, message.ID) != message.ID {
		return messages.Invalid("messageId is %.80q; it must name the last message, or a reply among the last %d", request.MessageID, maxRecent)
	}
	answers := message.Role == messages.RoleAssistant && !regenerates
	if !answers && message.Role != messages.RoleUser {
		return messages.Invalid("the last message has the role %.40q; it must be the user's", message.Role)
	}
	if !answers && message.unknown != "" {
		return messages.Invalid("the message has the field %.80q, which the host can't keep; put it in the message's metadata", message.unknown)
	}
	if err := checkMessageID(message.ID); err != nil {
		return err
	}
	chat, err := open(c, agent, request.ID, !answers)
	if err != nil {
		return err
	}
	if answers {
		return chat.answer(message)
	}
	replaces := regenerates || request.MessageID == message.ID
	if unsent := unsentAnswers(request.Messages); len(unsent) > 0 && !replaces {
		return chat.answerAndSubmit(unsent, message)
	}
	accepted, err := chat.submit(message, replaces)
	if err != nil {
		return err
	}
	return chat.stream(accepted.Seq, follower{openerID: accepted.MessageID})
}

// answerAndSubmit sends the message first, as a steer, so that the step which reads the answers reads it too.
func (c chat) answerAndSubmit(answers []ChatPart, message SentMessage) error {
	content, err := c.content(message.Parts)
	if err != nil {
		return err
	}
	request := messages.PromptRequest{RPCID: rpcID(followUp, 0, message.ID), Mode: messages.Steer, Content: content, ClientData: message.Metadata}
	accepted, err := c.Caller.Prompt(c.Context(), c.sessionID, request)
	if err == nil {
		err = c.giveAnswers(answers)
	}
	if err != nil {
		return err
	}
	return c.stream(accepted.Seq, follower{openerID: accepted.MessageID, passesQuestions: true})
}

// submit sends a message, perhaps in place of the one that has its id. If the conversation has none, the
// first try never arrived, and the message is new after all. To regenerate is to replace a message
// with itself as the client shows it, which differs from the log after an edit that was refused.
func (c chat) submit(message SentMessage, replaces bool) (messages.Accepted, error) {
	var old *messages.Message
	content, err := c.content(message.Parts)
	if err == nil && replaces {
		old, err = c.find(message.ID)
	}
	switch {
	case err != nil:
		return messages.Accepted{}, err
	case old != nil:
		return c.replace(old, messages.RewindRequest{RPCID: rpcID(followUp, old.Seq, message.ID), MessageID: old.ID, Content: content, ClientData: message.Metadata})
	default:
		return c.prompt(messages.PromptRequest{RPCID: rpcID(followUp, 0, message.ID), Content: content, ClientData: message.Metadata})
	}
}

func (c chat) steer(message ChatSteer) (messages.Accepted, error) {
	content, err := c.content(message.Parts)
	if err := cmp.Or(checkMessageID(message.ID), err); err != nil {
		return messages.Accepted{}, err
	}
	return c.prompt(messages.PromptRequest{RPCID: rpcID(steer, 0, message.ID), Mode: messages.Steer, Content: content})
}

// prompt ends a turn that waits for the sender, who has written in place of answering. The message would otherwise wait for ever.
func (c chat) prompt(request messages.PromptRequest) (messages.Accepted, error) {
	accepted, err := c.Caller.Prompt(c.Context(), c.sessionID, request)
	if err != nil || accepted.Placement == messages.PlacedTranscript {
		return accepted, err
	}
	view, err := c.Caller.Get(c.Context(), c.sessionID)
	waits := slices.ContainsFunc(view.Inbox, func(item messages.InboxItem) bool { return item.MessageID == accepted.MessageID })
	if err == nil && waits && len(view.Questions) > 0 {
		err = c.cancelWait(view.Questions)
		// The message has now begun a turn, which the sender of a steer needs to know.
		accepted.Placement = messages.PlacedTranscript
	}
	return accepted, err
}

// replace first stops any work, which the client has already dropped from its screen with all that follows the message.
func (c chat) replace(old *messages.Message, request messages.RewindRequest) (messages.Accepted, error) {
	rewound, err := c.Caller.Rewind(c.Context(), c.sessionID, request)
	if messages.CodeOf(err) == messages.RequestConflict {
		err = c.bringToRest(old.Seq)
		if err == nil {
			rewound, err = c.Caller.Rewind(c.Context(), c.sessionID, request)
		}
	}
	if err != nil {
		return messages.Accepted{}, err
	}
	return *rewound.Accepted, nil
}

// bringToRest cancels the session's run, if one is open, and waits for its end. seq is that of a message.
func (c chat) bringToRest(seq uint64) error {
	feed, err := c.Caller.FollowMessages(c.Context(), c.sessionID, seq)
	if err != nil {
		return err
	}
	defer feed.Close()
	progress, err := feed.Next(c.Context())
	if err == nil && !progress.Resting {
		_, err = c.Caller.Cancel(c.Context(), c.sessionID, messages.CancelRequest{ClearInbox: true, Descendants: true})
	}
	for err == nil && !progress.Resting {
		progress, err = feed.Next(c.Context())
	}
	return err
}
