package usechat

import (
	"context"
	"io"

	"troupe"
	"troupe/messages"
)

// follower streams one reply.
type follower struct {
	openerID string
	// writer begins with what the client has of the reply.
	writer
	// passesQuestions cancels a turn whose questions keep the opener waiting, since no stream would show them.
	passesQuestions bool

	chat     chat
	feed     *troupe.MessageFeed
	reply    reply
	finished bool
}

// stream answers with the reply to a message, whose event is at seq or later, until that reply is over or
// waits for the client. If the client leaves, the session goes on.
func (c chat) stream(seq uint64, f follower) error {
	c.ReleaseBody()
	feed, err := c.Caller.FollowMessages(c.Context(), c.sessionID, seq-1)
	if err != nil {
		return err
	}
	defer feed.Close()
	f.chat, f.feed, f.reply = c, feed, reply{sessionID: c.sessionID}
	f.emit(chunk{Type: "start", MessageID: replyPrefix + f.openerID, MessageMetadata: metadata(c.sessionID, nil)})
	c.Header().Set("X-Vercel-Ai-Ui-Message-Stream", "v1")
	c.Stream(f.next)
	if !f.finished {
		// useChat takes a stream that ends in good order for a whole reply.
		c.BreakOff()
	}
	return nil
}

func (f *follower) next(ctx context.Context) ([]messages.Record, error) {
	for !f.finished {
		progress, err := f.feed.Next(ctx)
		if err != nil {
			return nil, err
		}
		f.apply(progress)
		if f.passesQuestions && f.reply.opener == nil && len(progress.Questions) > 0 {
			if err := f.chat.cancelWait(progress.Questions); err != nil {
				return nil, err
			}
		}
		if records := f.take(); len(records) > 0 {
			return records, nil
		}
	}
	return nil, io.EOF
}

func (f *follower) apply(progress messages.Progress) {
	r := &f.reply
	if progress.From != 0 {
		r.dropFrom(progress.From)
	}
	for _, message := range progress.Messages {
		switch {
		case message.ID == f.openerID:
			r.opener = &message
		case r.opener != nil && !r.add(message):
			f.show(r.steps(nil, nil))
			f.emit(chunk{Type: "data-next", Transient: true, Data: encode(map[string]string{"messageId": replyPrefix + message.ID})})
			f.finish(r.last().end, "other")
			return
		}
	}
	if r.opener == nil {
		if progress.Resting {
			// The message was taken back, or rewound.
			f.finish(&messages.TurnEnded{Reason: messages.EndAborted}, "")
		}
		return
	}
	f.show(r.steps(progress.Draft, progress.Questions))
	switch {
	case len(progress.Questions) > 0:
		f.finish(nil, "tool-calls")
	case progress.Resting && progress.End != nil:
		f.finish(progress.End, "")
	case progress.Resting:
		f.finish(r.last().end, "other")
	}
}

var finishReasons = map[messages.TurnEndReason]string{
	messages.EndCompleted: "stop", messages.EndMaxTokens: "length", messages.EndMaxSteps: "other",
	messages.EndAborted: "interrupted", messages.EndBudget: "error", messages.EndError: "error",
}

// finish ends the stream as a turn has ended or, with end nil, for the reason given.
func (f *follower) finish(end *messages.TurnEnded, reason string) {
	if end != nil {
		reason = finishReasons[end.Reason]
	}
	f.finishStep()
	f.emit(chunk{Type: "finish", FinishReason: reason, MessageMetadata: metadata(f.reply.sessionID, end)})
	if end != nil && end.Error != nil {
		// useChat reads nothing after an error, so it comes last.
		f.emit(chunk{Type: "error", ErrorText: end.Error.Message})
	}
	f.records, f.finished = append(f.records, messages.Record{JSON: []byte("[DONE]")}), true
}
