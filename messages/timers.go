package messages

import (
	"encoding/json"
	"time"
)

// TimerRequest sets a timer, which fires once At a time or whenever a Cron expression matches.
type TimerRequest struct {
	RPCID string    `json:"rpcId,omitempty"`
	At    time.Time `json:"at,omitzero"`
	// Cron has five fields: minute, hour, day of the month, month and day of the week.
	Cron string `json:"cron,omitempty"`
	// Timezone is an IANA name for Cron, such as "Europe/Paris". The default is UTC.
	Timezone string `json:"timezone,omitempty"`
	Content  []Part `json:"content"`
	// Fresh sends Content to a new top-level session each time, which has this one's settings.
	Fresh bool `json:"fresh,omitzero"`
	// Metadata is a JSON object for the caller, which the timer/set event keeps.
	Metadata json.RawMessage `json:"metadata,omitzero"`
}

// Timer is a timer that has yet to fire. Its content is in its timer/set event.
type Timer struct {
	TimerID  string    `json:"timerId"`
	NextAt   time.Time `json:"nextAt"`
	Cron     string    `json:"cron,omitempty"`
	Timezone string    `json:"timezone,omitempty"`
	Fresh    bool      `json:"fresh,omitzero"`
	// Label is the start of its text.
	Label string `json:"label"`
	// ByModel says that the session's model set it.
	ByModel bool `json:"byModel,omitzero"`
	// LastSessionID is the session that a fresh timer last started.
	LastSessionID string `json:"lastSessionId,omitempty"`
}

// SetTimer is a [TimerRequest] whose content has been admitted. It is answered with the [Timer].
type SetTimer struct {
	At       time.Time       `json:"at,omitzero"`
	Cron     string          `json:"cron,omitempty"`
	Timezone string          `json:"timezone,omitempty"`
	Content  []Block         `json:"content"`
	Fresh    bool            `json:"fresh,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
}

// RemoveTimer removes a timer. What it has already sent stays.
type RemoveTimer struct {
	TimerID string `json:"timerId"`
}

func (*SetTimer) request()    {}
func (*RemoveTimer) request() {}

// TimerSet adds a timer.
type TimerSet struct {
	Timer
	Content  []Block         `json:"content"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
}

// TimerFired is committed with what the firing did. It has a MessageID, a SessionID or Skipped.
type TimerFired struct {
	TimerID string    `json:"timerId"`
	DueAt   time.Time `json:"dueAt"`
	// NextAt is zero if the timer is over.
	NextAt    time.Time `json:"nextAt,omitzero"`
	MessageID string    `json:"messageId,omitempty"`
	SessionID string    `json:"sessionId,omitempty"`
	// Skipped says that nothing was sent, because the message of the last firing still waits.
	Skipped bool `json:"skipped,omitzero"`
}

// TimerRemoved takes a timer away before it is over.
type TimerRemoved struct {
	TimerID string `json:"timerId"`
}
