// Package access says what an end user may do and see. This file is the one table of it, and
// all that the table does not name is closed or hidden. The operator and tenants are not bound by it.
package access

import "troupe/messages"

// Routes are the operations of the HTTP API that a user's token may use, by their ids.
// Each one's handler calls troupe.Caller, whose methods keep a user to their own top-level sessions.
var Routes = []string{
	"get-limits",
	"create-session", "list-sessions", "get-session", "update-session", "delete-session",
	"prompt", "edit-message", "remove-message", "cancel", "retry", "rewind", "answer-question",
	"list-messages", "get-attachment",
	"chat-send", "chat-resume", "chat-history", "chat-steer", "chat-stop",
}

// sent lists the fields that a user may set in each request. [Check] refuses any other.
var sent = table(
	fields[messages.CreateRequest]("RPCID", "Agent", "Title"),
	fields[messages.ListRequest]("Limit", "Cursor", "Search", "Order", "Agent", "Status", "LastRun"),
	fields[messages.UpdateRequest]("Title"),
	fields[messages.PromptRequest]("RPCID", "Mode", "Content", "ClientData"),
	fields[messages.EditRequest]("Text", "Mode"),
	fields[messages.CancelRequest]("RPCID", "ClearInbox", "Descendants"),
	fields[messages.RetryRequest]("RPCID"),
	fields[messages.RewindRequest]("RPCID", "MessageID", "Content", "ClientData", "Resend"),
	fields[messages.AnswerRequest]("RPCID", "Approve", "Text", "Content", "IsError"),
	fields[messages.ConversationRequest]("Before", "Limit"),
)

// shown lists the fields that a user sees of each type. [Show] leaves out any other. Which
// messages, blocks and questions they see at all is decided by [Sight].
var shown = table(
	fields[messages.Session]("ID", "User", "Title", "Model", "Agent", "Status", "Seq", "Inbox", "InboxSize",
		"Retry", "Run", "LastRun", "Questions", "Usage", "Children", "CreatedAt", "UpdatedAt"),
	fields[messages.AgentID]("Name", "Version"),
	fields[messages.RetryWait]("Error", "NextAt"),
	fields[messages.RunStart]("Seq", "StartedAt"),
	fields[messages.LastRun]("RunEnded", "Seq"),
	fields[messages.RunEnded]("Run", "Reason", "Text", "Output", "Error", "Usage"),
	fields[messages.TurnEnded]("Turn", "Run", "Reason", "Error", "Output"),
	fields[messages.Failure]("Kind"),
	fields[messages.Usage]("InputTokens", "OutputTokens", "CachedTokens", "CacheWriteTokens"),

	fields[messages.Accepted]("MessageID", "Seq", "Placement"),
	fields[messages.Answer]("Accepted", "Turn", "Text", "Content", "Usage", "Output", "Reason", "Error", "Questions", "Removed"),
	fields[messages.InboxItem]("MessageID", "RPCID", "Placement", "Source", "Content", "ClientData", "AcceptedAt"),
	fields[messages.Cancelled]("Removed"),
	fields[messages.Rewound]("Seq", "Accepted"),
	fields[messages.Question]("QuestionID", "Kind", "SessionID", "CallID", "Name", "Arguments", "UserMayAnswer", "ExpiresAt", "Question", "Options"),
	fields[messages.QuestionAnswered]("QuestionID", "Kind", "Approve", "Text"),

	fields[messages.Message]("ID", "Role", "Turn", "Seq", "Time", "Content", "Source", "RPCID", "ClientData", "Step", "Truncated", "Interrupted", "End"),
	fields[messages.Progress]("From", "Draft", "Turn", "End", "Resting"),
	fields[messages.MessageBlock]("Block", "Result"),
	fields[messages.CallResult]("Content", "IsError", "Code"),
	fields[messages.Block]("Type", "Text", "Attachment", "CallID", "Name", "Arguments"),
	fields[messages.Ref]("AttachmentID", "MediaType", "Bytes", "Width", "Height", "Name", "OriginalDimensions", "Characters", "Pages", "Derived"),
	fields[messages.Dimensions]("Width", "Height"),
	fields[messages.Derived]("Index", "Bytes"),
)

// worded lists the refusals whose own text a user gets, because it is about their request.
// The text of the others may tell of the tenant's usage or the host, and [Refusal] replaces it.
var worded = []messages.Code{
	messages.RequestInvalid, messages.RequestTooLarge, messages.RequestConflict, messages.RequestUnauthorized, messages.RequestForbidden,
	messages.SessionNotFound, messages.MessageNotFound, messages.QuestionNotFound, messages.AttachmentNotFound,
	messages.SessionAttachmentInvalid, messages.InboxFull,
}
