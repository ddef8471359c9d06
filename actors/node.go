package actors

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"troupe/actors/internal/hub"
	"troupe/actors/internal/runner"
	"troupe/actors/internal/webhook"
	"troupe/actors/session"
	"troupe/attachment"
	"troupe/internal/agents"
	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
)

// Config is what sessions run on. Only Cluster, Attachments, Hooks and Tracer may be left out.
type Config struct {
	// Cluster routes between the nodes that share the store.
	Cluster    routing.Cluster
	System     *actor.ActorSystem
	Supervisor Supervisor
	// Go runs a background task, whose context ends when the host begins to close.
	Go          func(task func(context.Context))
	Store       store.Store
	CPU         *fair.CPU
	Registry    *registry.Registry
	Agents      *agents.Directory
	Attachments *attachment.Service
	Hooks       []registry.Hook
	Tracer      Tracer
	Metrics     *metrics.Metrics
	Log         zerolog.Logger

	Limits session.Limits
	// PassivateAfter is how long an actor with nothing to do stays in memory.
	PassivateAfter time.Duration
	// MaxLive bounds the actors, MaxModelCalls the calls to one model at once, and
	// MaxSubscribers both a session's subscribers and a tenant's feeds.
	MaxLive, MaxModelCalls, MaxSubscribers int
	// MaxLiveBytes bounds the sum of the actors' states.
	MaxLiveBytes int64
}

// Supervisor decides what follows a [Crash].
type Supervisor interface {
	actor.SupervisorStrategy
	// Hold says why a session may not be loaded now, or returns nil.
	Hold(key messages.Key) *messages.Error
	// Crashed reports whether the session has crashed recently.
	Crashed(key messages.Key) bool
	// Wake has a session take up its unfinished work, wherever it now lives.
	Wake(key messages.Key)
}

// Node joins the parts that the session actors of one process share.
type Node struct {
	// Router reaches a session wherever it lives, and Local only on this node.
	Router  routing.Router
	Local   routing.Local
	Catalog *history.Catalog

	config   Config
	table    *table
	hub      *hub.Hub
	runner   *runner.Runner
	turns    *runningTurns
	webhooks *webhook.Sender
	// drivers counts their goroutines.
	drivers sync.WaitGroup
	// lifetime ends once the last actor has stopped for good.
	lifetime context.Context
	end      context.CancelFunc
	// dueAlarm and waitAlarm rouse the loops that end sessions' waits.
	dueAlarm, waitAlarm *alarm
}

// New returns a node on which every session is cold.
func New(config Config) *Node {
	n := &Node{config: config, hub: hub.New(config.Store, config.Metrics, config.MaxSubscribers), dueAlarm: newAlarm(), waitAlarm: newAlarm()}
	n.lifetime, n.end = context.WithCancel(context.Background())
	n.table = newTable(&n.config, func(e *entry) actor.Actor { return &sessionActor{node: n, entry: e} })
	n.Local, n.turns = local{n}, newRunningTurns(config.Store)
	n.Router = cmp.Or[routing.Router](config.Cluster, n.Local)
	n.Catalog = &history.Catalog{
		Store: config.Store, Registry: config.Registry, Agents: config.Agents, MaxChildren: config.Limits.MaxChildren, Log: config.Log,
		OnCreated: n.announce, OnDeleted: n.deleted,
	}
	n.runner = runner.New(runner.Config{
		Router: n.Router, Catalog: n.Catalog, Attachments: config.Attachments, Metrics: config.Metrics, Log: config.Log,
		Hooks: config.Hooks, TokenBudget: config.Limits.TokenBudget, MaxModelCalls: config.MaxModelCalls,
		Registry: config.Registry, Go: config.Go, RetryDelay: config.Limits.RetryDelay,
	})
	n.webhooks = webhook.New(webhook.Config{
		Store: config.Store, Router: n.Router, Registry: config.Registry, Metrics: config.Metrics, Log: config.Log, Go: config.Go, RetryDelay: config.Limits.RetryDelay,
	})
	// Prometheus sees no change in a series that first appears at 1.
	for _, model := range config.Registry.Offer(messages.Operator).Models() {
		config.Metrics.WatchModel(model.Name)
	}
	config.Metrics.WatchOldestMessage(n.table.oldestMessage)
	return n
}

func (n *Node) announce(tenant string, summary messages.Session) {
	n.hub.Announce(tenant, messages.ChangeStatus, summary)
}

func (n *Node) deleted(tenant string, ids []string) {
	n.Router.Deleted(tenant, ids)
	for _, id := range ids {
		n.hub.Announce(tenant, messages.ChangeDeleted, messages.Session{ID: id})
	}
}

func (n *Node) refusal(key messages.Key, err error) *messages.Error {
	return refusal.For(err, key.ID, &n.config.Log)
}

// Watch follows a tenant's changes on all nodes. It opens with the sessions that are not idle.
func (n *Node) Watch(ctx context.Context, tenant string) (routing.Stream[messages.Change], error) {
	return n.hub.Watch(ctx, tenant, n.Router)
}

// Close refuses further requests and starts nothing new. Model calls and tools
// that are under way may finish until ctx ends; a call that waits to begin is not
// waited for. Whatever is left is in the log. Subscriptions and feeds end last.
func (n *Node) Close(ctx context.Context) {
	n.table.close(ctx)
	n.end()
	n.drivers.Wait()
	n.webhooks.Close()
	n.hub.Close()
}
