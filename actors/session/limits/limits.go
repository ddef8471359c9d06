// Package limits holds the bounds of a session, which its kernel and its features share.
package limits

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"troupe/messages"
)

// Limits bound a session. A field that is 0 takes its default.
type Limits struct {
	// MaxTextBytes bounds the text of one message: 4 MiB, which is also the most.
	MaxTextBytes int
	// MaxInbox bounds the messages that wait: 256.
	MaxInbox int
	// MaxSteps bounds a turn: 200.
	MaxSteps int
	// MaxParallelTools bounds the outside tools that run at once: 10.
	MaxParallelTools int
	// MaxRetries is how often a request that fails is sent again while its model
	// answers others: 5. Negative means that nothing is tried again or waited for.
	MaxRetries int
	// RetryDelay is the first wait, which doubles with each retry: 500 ms.
	RetryDelay time.Duration
	// RetryFor is how long a turn waits for a model that is down or rate limited: 24 hours.
	RetryFor time.Duration
	// MaxGoalRounds bounds a goal: 256.
	MaxGoalRounds int
	// MaxDepth is how far below its root a child may be: 3.
	MaxDepth int
	// MaxChildren bounds the children of a whole tree: 1,000.
	MaxChildren int
	// TokenBudget is how many tokens a tree may use after a caller's last
	// message: 20 million. A cached token counts as a tenth.
	TokenBudget int64
}

// maxText keeps an event within what the store takes, even if every byte is escaped.
const maxText = 4 << 20

// Check refuses a limit that is negative, apart from MaxRetries.
func (l Limits) Check() error {
	l.MaxRetries = 0
	for field, value := range reflect.ValueOf(l).Fields() {
		if value.Int() < 0 {
			return fmt.Errorf("the field %s must not be negative; 0 is the default", field.Name)
		}
	}
	return nil
}

// WithDefaults fills in the fields that are 0.
func (l Limits) WithDefaults() Limits {
	return Limits{
		MaxTextBytes:     min(cmp.Or(l.MaxTextBytes, maxText), maxText),
		MaxInbox:         cmp.Or(l.MaxInbox, 256),
		MaxSteps:         cmp.Or(l.MaxSteps, 200),
		MaxParallelTools: cmp.Or(l.MaxParallelTools, 10),
		MaxRetries:       cmp.Or(l.MaxRetries, 5),
		RetryDelay:       cmp.Or(l.RetryDelay, 500*time.Millisecond),
		RetryFor:         cmp.Or(l.RetryFor, 24*time.Hour),
		MaxGoalRounds:    cmp.Or(l.MaxGoalRounds, 256),
		MaxDepth:         cmp.Or(l.MaxDepth, 3),
		MaxChildren:      cmp.Or(l.MaxChildren, 1000),
		TokenBudget:      cmp.Or(l.TokenBudget, 20_000_000),
	}
}

// CheckText refuses the text of a message if there is too much of it.
func (l *Limits) CheckText(size int) *messages.Error {
	if size > l.MaxTextBytes {
		return messages.Errorf(messages.RequestTooLarge, "the text has %d bytes; the limit is %d", size, l.MaxTextBytes)
	}
	return nil
}
