package provider

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"

	"troupe/internal/provider/wire"
	"troupe/messages"
	"troupe/registry"
)

// leastEfforts are what the effort "none" may come to, in order. A model that always
// thinks refuses the first, and one that has no such setting the second too.
var leastEfforts = []string{"none", "low", ""}

var blamesEffort = regexp.MustCompile(`(?i)think|reasoning|effort|\bnone\b`)

// leastThinking is a provider that thinks as little as its model can. No list says
// which models always think, so it tries each effort and keeps the first that works.
type leastThinking struct {
	providers []registry.Provider
	// working is the provider that has answered, or nil while none has.
	working atomic.Pointer[registry.Provider]
}

func newLeastThinking(api string, options wire.Options) *leastThinking {
	l := &leastThinking{}
	for _, options.ReasoningEffort = range leastEfforts {
		l.providers = append(l.providers, connect(api, options))
	}
	return l
}

// Stream implements [registry.Provider].
func (l *leastThinking) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (reply messages.ModelReply, err error) {
	if working := l.working.Load(); working != nil {
		return (*working).Stream(ctx, request, delta)
	}
	var spent messages.Usage
	for i, provider := range l.providers {
		reply, err = provider.Stream(ctx, request, delta)
		spent = spent.Plus(reply.Usage)
		if err == nil {
			l.working.Store(&l.providers[i])
		}
		if len(reply.Content) > 0 || !refusesEffort(err) {
			break
		}
	}
	reply.Usage = spent
	return reply, err
}

func refusesEffort(err error) bool {
	failure, failed := errors.AsType[*messages.Failure](err)
	return failed && failure.Kind == messages.FailureRequest && blamesEffort.MatchString(failure.Message)
}
