package openai

import (
	"cmp"

	"troupe/messages"
)

const turnKind = "turn"

// turnID names a run by the seq at which it starts.
func turnID(sessionID string, seq uint64) string { return messages.ItemID(sessionID, turnKind, seq) }

type turnObject struct {
	Identity
	Object      string       `json:"object"`
	SessionID   string       `json:"session_id"`
	AgentID     string       `json:"agent_id"`
	SubagentID  *string      `json:"subagent_id"`
	Status      string       `json:"status"`
	Error       *turnError   `json:"error"`
	Usage       *usageObject `json:"usage"`
	CreatedAt   int64        `json:"created_at"`
	StartedAt   int64        `json:"started_at"`
	CompletedAt *int64       `json:"completed_at"`
}

type turnError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

const statusCompleted = "completed"

func showTurn(session *messages.Session, run messages.Run) turnObject {
	turn := turnObject{
		Identity: Identity{turnID(session.ID, run.Seq)}, Object: "agent.session.turn", SessionID: cmp.Or(session.RootID, session.ID),
		AgentID: agentID(session), Status: statusInProgress, CreatedAt: run.StartedAt.Unix(), StartedAt: run.StartedAt.Unix(),
	}
	if session.ParentID != "" {
		turn.SubagentID = &session.ID
	}
	if run.End == nil {
		if len(session.Questions) > 0 {
			turn.Status = "waiting"
		}
		return turn
	}
	turn.CompletedAt, turn.Usage = new(run.EndedAt.Unix()), showUsage(run.End.Usage)
	switch run.End.Reason {
	case messages.EndCompleted:
		turn.Status = statusCompleted
	case messages.EndAborted:
		turn.Status = "cancelled"
	default:
		turn.Status, turn.Error = statusFailed, errorOf(run.End)
	}
	return turn
}

var failureCodes = map[messages.FailureKind]string{
	messages.FailureRateLimit:     "rate_limit_exceeded",
	messages.FailureOverloaded:    "server_overloaded",
	messages.FailureStream:        "connection_failed",
	messages.FailureOverflow:      "context_length_exceeded",
	messages.FailureAuth:          "authentication_error",
	messages.FailureQuota:         "credit_balance_exhausted",
	messages.FailureRefused:       "invalid_request",
	messages.FailureRequest:       "invalid_request",
	messages.FailureReplyTooLarge: "max_output_tokens",
	messages.FailureBudget:        "usage_limit_exceeded",
}

func errorOf(end *messages.RunEnded) *turnError {
	switch {
	case end.Error != nil:
		return &turnError{cmp.Or(failureCodes[end.Error.Kind], "server_error"), end.Error.Message}
	case end.Reason == messages.EndMaxTokens:
		return &turnError{"max_output_tokens", "the reply met the model's limit on output"}
	default:
		return &turnError{"usage_limit_exceeded", "the turn met one of the host's limits: " + string(end.Reason)}
	}
}

type usageObject struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	TotalTokens  int64 `json:"total_tokens"`
	InputDetails struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	// Troupe counts reasoning with the rest of the output.
	OutputDetails struct {
		ReasoningTokens int64 `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
}

func showUsage(usage messages.Usage) *usageObject {
	shown := &usageObject{InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens, TotalTokens: usage.InputTokens + usage.OutputTokens}
	shown.InputDetails.CachedTokens = usage.CachedTokens
	return shown
}
