package troupe

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"troupe/internal/access"
	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// setToWork makes a call that may start a turn, if the user may make its request and has room for one.
func setToWork[R, T any](ctx context.Context, u *User, id string, request R, call func(context.Context, string, R) (T, error)) (T, error) {
	var none T
	head, err := u.own(ctx, id, request)
	if err == nil {
		err = u.mayInstruct(head)
	}
	if err != nil {
		return none, err
	}
	done, err := u.admitTurn(ctx, head)
	if err != nil {
		return none, err
	}
	defer done()
	answer, err := call(ctx, id, request)
	return answer, access.Refusal(err)
}

// Prompt is as [Tenant.Prompt], but takes no output schema, and is refused with
// [messages.TenantLimit] while the user has as many sessions at work as they may.
func (u *User) Prompt(ctx context.Context, id string, request messages.PromptRequest) (messages.Accepted, error) {
	accepted, err := setToWork(ctx, u, id, request, u.tenant.Prompt)
	return access.Show(accepted), err
}

// Retry is as [Tenant.Retry].
func (u *User) Retry(ctx context.Context, id string, request messages.RetryRequest) (messages.Session, error) {
	return show(setToWork(ctx, u, id, request, u.tenant.Retry))
}

// Await is as [Tenant.Await], but waits through the questions that are not for the user.
func (u *User) Await(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error) {
	return u.await(ctx, id, &outcome{Answer: messages.Answer{Accepted: accepted}})
}

// AwaitRun is as [Tenant.AwaitRun], but waits through the questions that are not for the user.
func (u *User) AwaitRun(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error) {
	return u.await(ctx, id, &outcome{Answer: messages.Answer{Accepted: accepted}, wholeRun: true})
}

func (u *User) await(ctx context.Context, id string, awaited *outcome) (messages.Answer, error) {
	if _, err := u.own(ctx, id); err != nil {
		return messages.Answer{}, err
	}
	answer, err := u.tenant.await(ctx, id, awaited)
	if err != nil {
		return messages.Answer{}, access.Refusal(err)
	}
	isCall := func(block messages.Block) bool { return block.Type == messages.BlockToolCall }
	sight, err := u.sightIf(ctx, id, slices.ContainsFunc(answer.Content, isCall))
	return sight.Answer(answer), err
}

// Edit is as [Tenant.Edit], for a message that the user sees.
func (u *User) Edit(ctx context.Context, id, messageID string, request messages.EditRequest) (messages.InboxItem, error) {
	head, err := u.own(ctx, id, request)
	if err == nil {
		err = cmp.Or(u.mayInstruct(head), u.seesMessage(ctx, id, messageID))
	}
	if err != nil {
		return messages.InboxItem{}, err
	}
	item, err := u.tenant.Edit(ctx, id, messageID, request)
	return access.Show(item), access.Refusal(err)
}

// Remove is as [Tenant.Remove], for a message that the user sees.
func (u *User) Remove(ctx context.Context, id, messageID string) error {
	if _, err := u.own(ctx, id); err != nil {
		return err
	}
	if err := u.seesMessage(ctx, id, messageID); err != nil {
		return err
	}
	return access.Refusal(u.tenant.Remove(ctx, id, messageID))
}

// seesMessage refuses a message that the user does not see as not found, since ids are easy to guess.
func (u *User) seesMessage(ctx context.Context, id, messageID string) error {
	data, err := u.introduction(ctx, id, messageID, messages.MessageItem)
	if added, _ := data.(*messages.InboxAdded); err == nil && (added == nil || added.MessageID != messageID || !access.Source(added.Source)) {
		return messages.Errorf(messages.MessageNotFound, "this session has no message %.80q", messageID)
	}
	return err
}

// Cancel is as [Tenant.Cancel].
func (u *User) Cancel(ctx context.Context, id string, request messages.CancelRequest) (messages.Cancelled, error) {
	if _, err := u.own(ctx, id, request); err != nil {
		return messages.Cancelled{}, err
	}
	cancelled, err := u.tenant.Cancel(ctx, id, request)
	cancelled.Removed = access.Inbox(cancelled.Removed)
	return access.Show(cancelled), access.Refusal(err)
}

// Answer is as [Tenant.Answer], for a question of the kind input or one with UserMayAnswer. Any other is not found.
func (u *User) Answer(ctx context.Context, id, questionID string, request messages.AnswerRequest) (messages.QuestionAnswered, error) {
	answered, err := setToWork(ctx, u, id, request, func(ctx context.Context, id string, request messages.AnswerRequest) (messages.QuestionAnswered, error) {
		data, err := u.introduction(ctx, id, questionID, messages.QuestionItem)
		if err != nil {
			return messages.QuestionAnswered{}, err
		}
		if asked, _ := data.(*messages.QuestionAsked); asked == nil || asked.QuestionID != questionID || !access.MayAnswer(messages.Question(*asked)) {
			return messages.QuestionAnswered{}, messages.Errorf(messages.QuestionNotFound, "this session has no question %.80q", questionID)
		}
		return u.tenant.Answer(ctx, id, questionID, request)
	})
	return access.Show(answered), err
}

// introduction returns the event that an item's id names, or nil unless that is in the
// session id or below it. Events never change, so what it shows still holds when the item is used.
func (u *User) introduction(ctx context.Context, id, itemID, kind string) (messages.Payload, error) {
	owner, seq, ok := messages.ParseItemID(itemID, kind)
	head, err := u.tenant.resolve(ctx, owner, withHead)
	if err == nil {
		err = u.tenant.within(ctx, owner, id)
	}
	if !ok || messages.CodeOf(err) == messages.SessionNotFound || err == nil && (seq == 0 || seq > head.Seq) {
		return nil, nil
	}
	if err != nil {
		return nil, access.Refusal(err)
	}
	var event messages.Event
	err = history.Walk(ctx, u.tenant.host.store, head.Key, seq-1, seq, func(record messages.Record) (err error) {
		event, err = record.Event()
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return event.Data, u.refuse(id, err)
}
