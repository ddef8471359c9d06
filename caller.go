package troupe

import (
	"context"

	"troupe/messages"
)

// Caller is what both a [Tenant] and a [User] can do, for code that serves either.
type Caller interface {
	Limits() messages.Limits

	Create(ctx context.Context, request messages.CreateRequest) (messages.Session, error)
	Chat(ctx context.Context, agent, chatID string, create bool) (string, error)
	List(ctx context.Context, request messages.ListRequest) (messages.SessionPage, error)
	Get(ctx context.Context, id string) (messages.Session, error)
	Update(ctx context.Context, id string, request messages.UpdateRequest) (messages.Session, error)
	Delete(ctx context.Context, id string) error

	Prompt(ctx context.Context, id string, request messages.PromptRequest) (messages.Accepted, error)
	Await(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error)
	AwaitRun(ctx context.Context, id string, accepted messages.Accepted) (messages.Answer, error)
	Edit(ctx context.Context, id, messageID string, request messages.EditRequest) (messages.InboxItem, error)
	Remove(ctx context.Context, id, messageID string) error
	Cancel(ctx context.Context, id string, request messages.CancelRequest) (messages.Cancelled, error)
	Retry(ctx context.Context, id string, request messages.RetryRequest) (messages.Session, error)
	Rewind(ctx context.Context, id string, request messages.RewindRequest) (messages.Rewound, error)
	Answer(ctx context.Context, id, questionID string, request messages.AnswerRequest) (messages.QuestionAnswered, error)

	Messages(ctx context.Context, id string, request messages.ConversationRequest) (messages.MessagePage, error)
	FollowMessages(ctx context.Context, id string, after uint64) (*MessageFeed, error)
	Cited(ctx context.Context, id, attachmentID string) (messages.Ref, error)
	Attachment(ctx context.Context, id, attachmentID string) (messages.Ref, []byte, error)
}
