// Package runner does the slow work that sessions ask for: it calls models, runs
// tools and command handlers, and delivers mail.
//
// Each method blocks until its work is done or its context ends, and returns the
// result for the session's state machine. The result means nothing once the
// context has ended. The runner knows no actor, and keeps nothing per session.
package runner

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"troupe/attachment"
	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/routing"
	"troupe/metrics"
	"troupe/registry"
)

// Config is what the work needs. Attachments is nil on a host that stores no images.
type Config struct {
	Router   routing.Router
	Registry *registry.Registry
	// Go runs a task, whose context ends when the node closes.
	Go          func(func(context.Context))
	Catalog     *history.Catalog
	Attachments *attachment.Service
	Metrics     *metrics.Metrics
	Log         zerolog.Logger
	// Hooks wrap model and tool calls, the first outermost.
	Hooks       []registry.Hook
	TokenBudget int64
	RetryDelay  time.Duration
	// MaxModelCalls bounds the calls to one model at once.
	MaxModelCalls int
}

// Runner serves all the sessions of one node.
type Runner struct {
	config Config
	meter  meter
	// places holds the *fair.Places of each model by name.
	places  sync.Map
	mail    *fair.Places
	budgets budgets
	// health holds a *health.Model by name.
	health sync.Map
	// creations holds the children that are being created, by id.
	creations singleflight.Group
}

// New returns a runner.
func New(config Config) *Runner {
	r := &Runner{config: config, meter: meter{config.Metrics}, mail: fair.NewPlaces(mailAtOnce)}
	r.budgets.accounts = map[budgetKey]*account{}
	r.config.Hooks = append([]registry.Hook{{Model: r.meter.model}}, config.Hooks...)
	return r
}
