package troupe

import (
	"context"
	"slices"

	"troupe/internal/access"
	"troupe/internal/conversation"
	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// MessageFeed follows a session's conversation as it is written. It is for one goroutine at a time.
type MessageFeed struct {
	events *Subscription
	live   *conversation.Live
	// seq is the last stored event that live has. Nothing is reported until it has reached
	// known, so that no caller acts on what a later event is known to undo.
	seq, known uint64
	unreported bool

	questions []messages.Question
	// questionsStale says that they may have changed since they were read, at the event known.
	questionsStale bool

	// user is nil for a tenant's feed. sight is what that user sees during the turn sightTurn.
	user      *User
	sight     *access.Sight
	sightTurn int
}

// FollowMessages follows the messages that enter a session's conversation after the event
// with the given seq, and the reply that is streaming. The caller must close the feed.
func (t *Tenant) FollowMessages(ctx context.Context, id string, after uint64) (*MessageFeed, error) {
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return nil, err
	}
	return t.followMessages(ctx, head, after)
}

// FollowMessages is as [Tenant.FollowMessages], without what the user does not see.
func (u *User) FollowMessages(ctx context.Context, id string, after uint64) (*MessageFeed, error) {
	head, err := u.own(ctx, id)
	if err != nil {
		return nil, err
	}
	feed, err := u.tenant.followMessages(ctx, head, after)
	if err != nil {
		return nil, access.Refusal(err)
	}
	feed.user = u
	return feed, nil
}

func (t *Tenant) followMessages(ctx context.Context, head store.Head, after uint64) (*MessageFeed, error) {
	id := head.Key.ID
	summary, err := history.Summary(head)
	if err != nil {
		return nil, t.refuse(id, err)
	}
	events, err := t.Subscribe(ctx, id, after)
	if err != nil {
		return nil, err
	}
	return &MessageFeed{
		events: events, live: conversation.NewLive(id), seq: after, known: head.Seq, unreported: true,
		questionsStale: summary.Status == messages.Waiting || summary.Children > 0,
	}, nil
}

// Next returns at once how things stand, and from then on waits for a change. After
// ctx's error it can be called again; any other ends the feed.
func (f *MessageFeed) Next(ctx context.Context) (messages.Progress, error) {
	if err := f.advance(ctx); err != nil {
		if f.user != nil {
			err = access.Refusal(err)
		}
		return messages.Progress{}, err
	}
	progress, caughtUp := f.live.Take(), f.seq >= f.known
	progress.Resting, f.unreported = progress.Resting && caughtUp, false
	if caughtUp && !f.live.CallsModel() {
		progress.Questions = f.questions
	}
	if f.user == nil {
		return progress, nil
	}
	// The progress has been taken, and would be lost if the call ended here with ctx's error.
	return f.showToUser(context.WithoutCancel(ctx), progress)
}

// Close frees the feed's place.
func (f *MessageFeed) Close() { f.events.Close() }

var questionEvents = []string{
	messages.TypeOf(&messages.QuestionAsked{}), messages.TypeOf(&messages.QuestionAnswered{}), messages.TypeOf(&messages.SubagentQuestions{}),
}

// advance reads until there is something to report.
func (f *MessageFeed) advance(ctx context.Context) error {
	tenant, id := f.events.tenant, f.events.id
	for {
		if f.seq >= f.known && f.questionsStale {
			view, err := tenant.get(ctx, id)
			if err != nil {
				return err
			}
			f.questions, f.known, f.questionsStale = view.Questions, view.Seq, false
		}
		if f.unreported && (f.seq >= f.known || f.live.Full()) {
			return nil
		}
		records, err := f.events.Next(ctx)
		if err != nil {
			return err
		}
		for _, record := range records {
			if err := f.live.Apply(record); err != nil {
				return tenant.refuse(id, err)
			}
			isNews := record.Seq == 0 || record.Seq > f.known
			f.questionsStale = f.questionsStale || isNews && slices.Contains(questionEvents, record.Type)
			f.seq, f.unreported = max(f.seq, record.Seq), true
		}
	}
}

// showToUser reads which tools are visible only when one is named, and then once a turn, as an agent's version lasts that long.
func (f *MessageFeed) showToUser(ctx context.Context, progress messages.Progress) (messages.Progress, error) {
	if f.sight != nil && f.sightTurn == progress.Turn {
		return f.sight.Progress(progress), nil
	}
	isCall := func(block messages.Block) bool { return block.Type == messages.BlockToolCall }
	namesTools := slices.ContainsFunc(progress.Draft, isCall) || slices.ContainsFunc(blocksOf(progress.Messages), isCall)
	sight, err := f.user.sightIf(ctx, f.events.id, namesTools)
	if err != nil {
		return messages.Progress{}, err
	}
	if namesTools {
		f.sight, f.sightTurn = &sight, progress.Turn
	}
	return sight.Progress(progress), nil
}
