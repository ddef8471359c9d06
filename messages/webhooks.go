package messages

import "time"

// WebhookQueued puts events in the outbox of a webhook. It is committed with them.
type WebhookQueued struct {
	Webhook string   `json:"webhook"`
	Seqs    []uint64 `json:"seqs"`
	// Trace is the span of the events' run, on a host that traces.
	Trace TraceContext `json:"trace,omitzero"`
}

// WebhookFailed says that a receiver did not take the first event that waits for it. Attempts count from 1.
type WebhookFailed struct {
	Webhook string    `json:"webhook"`
	Seq     uint64    `json:"seq"`
	Attempt int       `json:"attempt"`
	Error   string    `json:"error"`
	NextAt  time.Time `json:"nextAt"`
}

// WebhookResumed ends the wait that a [WebhookFailed] began.
type WebhookResumed struct {
	Webhook string `json:"webhook"`
}

// WebhookSettled takes the first event out of a webhook's outbox: it was delivered, or its time is up.
type WebhookSettled struct {
	Webhook string `json:"webhook"`
	Seq     uint64 `json:"seq"`
	Expired bool   `json:"expired,omitzero"`
}

// NextDelivery is the host's request for what a session has to send to a webhook now.
// It is answered with the [Delivery].
type NextDelivery struct {
	Webhook string `json:"webhook"`
	// Tried, unless 0, is the event that the host has just sent. Error says why it was not taken, if it was not.
	Tried uint64 `json:"tried,omitzero"`
	Error string `json:"error,omitempty"`
}

func (*NextDelivery) request() {}

// Delivery is what a webhook's body has beside the data of its event.
type Delivery struct {
	SessionID string `json:"sessionId"`
	// RootID is the top-level session of the tree, which may be the session itself.
	RootID string `json:"rootId"`
	User   string `json:"user,omitempty"`
	Agent  string `json:"agent,omitempty"`
	// Seq is the event's. In an answer to [NextDelivery], 0 means that there is nothing to send now.
	Seq uint64 `json:"seq"`
	// Trace is sent in the headers, and not in the body.
	Trace TraceContext `json:"trace,omitzero"`
}
