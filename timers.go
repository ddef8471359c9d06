package troupe

import (
	"context"

	"troupe/messages"
)

// SetTimer has a message sent later: once, or whenever a cron expression matches. It
// returns once the timer is durable. The session's Timers lists those that have yet to fire.
func (t *Tenant) SetTimer(ctx context.Context, id string, request messages.TimerRequest) (messages.Timer, error) {
	return submit[messages.Timer](ctx, t, submission{
		call:    call{id, "timer", request.RPCID, &request},
		parts:   request.Content,
		reserve: messages.Reserve{For: messages.ForTimer},
		request: func(content []messages.Block) messages.Request {
			return &messages.SetTimer{At: request.At, Cron: request.Cron, Timezone: request.Timezone, Content: content, Fresh: request.Fresh, Metadata: request.Metadata}
		},
	})
}

// RemoveTimer removes a timer. A message that it has already sent stays.
func (t *Tenant) RemoveTimer(ctx context.Context, id, timerID string) error {
	_, err := ask[any](ctx, t, call{id: id}, &messages.RemoveTimer{TimerID: timerID})
	return err
}
