package troupe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"troupe/actors"
	"troupe/actors/session"
	"troupe/attachment"
	"troupe/internal/access"
	"troupe/internal/agents"
	"troupe/internal/backend"
	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/memo"
	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/internal/store/badger"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
	"troupe/supervision"
)

// Defaults for [Options].
const (
	DefaultPassivateAfter = 30 * time.Second
	DefaultMaxLive        = 50_000
	DefaultMaxModelCalls  = 1024
	DefaultMaxSubscribers = 256
	DefaultUserMaxTurns   = 4
)

// Options configure a host. Only Dir and one model are needed; zero means the default.
type Options struct {
	// Dir is the data folder. One process at a time can have it open.
	Dir string
	// Backend, in place of Dir, keeps everything in PostgreSQL. Package troupe/cluster makes one.
	Backend *Backend

	// Models are offered in this order. The first is the default, unless DefaultModel names another.
	Models       []registry.Model
	DefaultModel string
	Tools        []registry.Tool
	Commands     []registry.Command
	// Agents are the operator's, and those of the tenants whose [registry.Grant] names them.
	// One that differs from its latest stored version becomes the next.
	Agents []messages.Agent
	// Webhooks send events to URLs. [registry.Registry.SetWebhooks] replaces them later.
	Webhooks []registry.Webhook
	// Setup may add to the registry before any session resumes, and keep it to change it later.
	Setup func(*registry.Registry) error
	// Hooks wrap every model and tool call, the first outermost.
	Hooks []registry.Hook
	// Tracer turns tracing on. Package troupe/tracing sets it.
	Tracer actors.Tracer

	Limits      session.Limits
	ImageLimits messages.ImageLimits
	FileLimits  messages.FileLimits
	// NoAttachments makes a host that stores no images or files, and refuses them aloud.
	NoAttachments bool
	// CollectAfter is how long an attachment that nothing cites is kept: an hour.
	CollectAfter time.Duration
	// PassivateAfter is how long a session with nothing to do stays in memory.
	PassivateAfter time.Duration
	// Retention, if above 0, deletes each tree whose sessions have all been idle for that long.
	Retention time.Duration
	// EraseWithin is the time by which no byte of a deleted session is left in Dir: an hour.
	// It lowers CollectAfter to half of itself. It has no effect with a Backend.
	EraseWithin time.Duration
	// MaxLive bounds the sessions in memory, MaxModelCalls the calls to one model
	// at once, and MaxSubscribers those of one session.
	MaxLive        int
	MaxModelCalls  int
	MaxSubscribers int
	// MaxLiveBytes bounds the text that the sessions in memory hold: two fifths of the memory
	// that the process may use.
	MaxLiveBytes int64
	// SpareThreads lets the host raise GOMAXPROCS while it holds one tenant's flood back, which
	// keeps the others' latency low. Set it unless your program manages GOMAXPROCS itself.
	SpareThreads bool
	// UserMaxTurns is how many sessions one [User] may have at work. It is never more
	// than a quarter of their tenant's MaxTurns.
	UserMaxTurns int

	// Log gets no prompt, reply or key. The zero value logs nothing.
	Log zerolog.Logger
	// Registerer, if set, also gets the host's troupe_* metrics until the host is closed.
	Registerer prometheus.Registerer
}

// Backend is a database for a host to run on, and perhaps a cluster to join. It is opaque.
type Backend = backend.Backend

// Host runs sessions. It is safe for concurrent use, and is itself the
// operator's [Tenant].
type Host struct {
	*Tenant
	store        store.Store
	registry     *registry.Registry
	agents       *agents.Directory
	limits       session.Limits
	metrics      *metrics.Metrics
	log          zerolog.Logger
	tree         *supervision.Tree
	node         *actors.Node
	userTurns    access.Turns
	userMaxTurns int
	definitions  memo.Cache[definitionKey, messages.Agent]
	// registerer and evicted may be nil.
	registerer prometheus.Registerer
	evicted    <-chan error

	closing   atomic.Bool
	closeOnce sync.Once
	closeErr  error
}

// Open starts a host. Sessions with unfinished work resume unprompted.
func Open(options Options) (*Host, error) {
	if min(options.MaxLive, options.MaxModelCalls, options.MaxSubscribers, options.UserMaxTurns) < 0 || options.MaxLiveBytes < 0 {
		return nil, errors.New("troupe: Options.MaxLive, MaxLiveBytes, MaxModelCalls, MaxSubscribers and UserMaxTurns must not be negative; 0 is the default")
	}
	if min(options.CollectAfter, options.PassivateAfter, options.Retention) < 0 {
		return nil, errors.New("troupe: Options.CollectAfter, PassivateAfter and Retention must not be negative; 0 is the default")
	}
	if err := options.Limits.Check(); err != nil {
		return nil, fmt.Errorf("troupe: Options.Limits: %w", err)
	}
	h := &Host{limits: options.Limits.WithDefaults(), metrics: metrics.New(), log: options.Log}
	h.Tenant = h.As(messages.Operator)
	db, err := options.openStore(h.metrics)
	if err != nil {
		return nil, err
	}
	cpu := fair.NewCPU(options.SpareThreads)
	h.store = history.Paced(db, cpu)
	if err := h.start(&options, cpu); err != nil {
		return nil, errors.Join(err, h.release())
	}
	return h, nil
}

func (o *Options) openStore(m *metrics.Metrics) (store.Store, error) {
	switch {
	case o.Backend != nil:
		return o.Backend.OpenStore(o.Log, m)
	case o.Dir == "":
		return nil, errors.New("troupe: Options.Dir must name the data folder")
	case o.EraseWithin < 0:
		return nil, errors.New("troupe: Options.EraseWithin must not be negative; 0 is the default")
	default:
		return badger.Open(badger.Config{Dir: o.Dir, Log: o.Log, Metrics: m, EraseWithin: o.EraseWithin})
	}
}

// collectAfter has the images of a deleted session go by the same deadline as its log.
// Collection takes up to one and a half times this long.
func (o *Options) collectAfter() time.Duration {
	if o.Backend != nil {
		return o.CollectAfter
	}
	return min(cmp.Or(o.CollectAfter, attachment.DefaultCollectAfter), cmp.Or(o.EraseWithin, badger.DefaultEraseWithin)/2)
}

// defaultMaxLiveBytes leaves the rest of the memory to bodies, answers, the store and garbage.
func defaultMaxLiveBytes() int64 {
	limit := uint64(debug.SetMemoryLimit(-1))
	if machine, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)(); err == nil {
		limit = min(limit, machine)
	}
	return int64(limit / 5 * 2)
}

// start builds the host on its open store. Sessions resume last, once nothing else can fail.
func (h *Host) start(options *Options, cpu *fair.CPU) (err error) {
	if options.Registerer != nil {
		if err := options.Registerer.Register(h.metrics.Collector()); err != nil {
			return fmt.Errorf("troupe: Options.Registerer: %w; give each host a label with prometheus.WrapRegistererWith", err)
		}
		h.registerer = options.Registerer
	}
	h.registry, err = options.registry()
	if err != nil {
		return err
	}
	h.registry.WatchToolNotes(h.logToolNote)
	h.userTurns.Store, h.userMaxTurns = h.store, cmp.Or(options.UserMaxTurns, DefaultUserMaxTurns)
	h.agents = agents.New(h.store, h.registry)
	if err := h.SetAgents(context.Background(), options.Agents); err != nil {
		return err
	}
	config := actors.Config{
		Store: h.store, CPU: cpu, Registry: h.registry, Agents: h.agents, Hooks: options.Hooks, Metrics: h.metrics, Log: h.log, Limits: h.limits,
		PassivateAfter: cmp.Or(options.PassivateAfter, DefaultPassivateAfter),
		MaxLive:        cmp.Or(options.MaxLive, DefaultMaxLive),
		MaxLiveBytes:   cmp.Or(options.MaxLiveBytes, defaultMaxLiveBytes()),
		MaxModelCalls:  cmp.Or(options.MaxModelCalls, DefaultMaxModelCalls),
		MaxSubscribers: cmp.Or(options.MaxSubscribers, DefaultMaxSubscribers),
	}
	if options.Tracer != nil {
		config.Tracer, config.Hooks = options.Tracer, append([]registry.Hook{options.Tracer.Hook()}, config.Hooks...)
	}
	if options.Backend != nil && options.Backend.NewCluster != nil {
		config.Cluster, err = options.Backend.NewCluster(h.log)
		if err != nil {
			return err
		}
		h.evicted = config.Cluster.Evicted()
	}
	var images *attachment.Config
	if !options.NoAttachments {
		images = &attachment.Config{
			Objects: h.store, Limits: options.ImageLimits, FileLimits: options.FileLimits,
			CollectAfter: options.collectAfter(), Metrics: h.metrics, Log: h.log,
		}
		if options.Backend == nil {
			images.Free = h.store.Free
		}
	}
	h.tree, err = supervision.Start(config, images, options.Retention)
	if err != nil {
		return err
	}
	h.node = h.tree.Node
	h.metrics.WatchReady(func() bool { return h.Ready() == nil })
	return nil
}

func (h *Host) logToolNote(note registry.ToolNote) {
	switch {
	case note.Mended:
		h.log.Info().Str("tool", note.Tool).Strs("models", note.Models).Str("changes", note.Text).Msg("a tool's schema is mended")
	case note.Tool != "":
		h.log.Warn().Str("tool", note.Tool).Strs("models", note.Models).Str("error", note.Text).Msg("a tool is left out")
	default:
		h.log.Warn().Strs("models", note.Models).Msg(note.Text)
	}
}

// release gives back the host's place in the program's registerer, and closes the store.
func (h *Host) release() error {
	if h.registerer != nil {
		h.registerer.Unregister(h.metrics.Collector())
	}
	return h.store.Close()
}

func (o *Options) registry() (*registry.Registry, error) {
	r := session.NewRegistry()
	errs := []error{r.SetWebhooks(o.Webhooks)}
	for _, model := range o.Models {
		errs = append(errs, r.AddModel(model))
	}
	for _, tool := range o.Tools {
		errs = append(errs, r.AddTool(tool))
	}
	for _, command := range o.Commands {
		errs = append(errs, r.AddCommand(command))
	}
	if o.DefaultModel != "" {
		errs = append(errs, r.SetDefaultModel(o.DefaultModel))
	}
	if len(o.Models) == 0 {
		errs = append(errs, errors.New("troupe: Options.Models needs a model; provider.Echo() is one to try things with"))
	}
	if err := errors.Join(errs...); err != nil || o.Setup == nil {
		return r, err
	}
	if err := o.Setup(r); err != nil {
		return r, err
	}
	return r, r.CheckGrants(r.Grants())
}

// As returns the host as a tenant sees it: with that tenant's sessions, and no other's.
func (h *Host) As(tenant string) *Tenant { return &Tenant{name: tenant, host: h} }

// Registry returns what the host offers. Changes apply from each session's next decision.
func (h *Host) Registry() *registry.Registry { return h.registry }

// Attachments returns the store through which the host admits and reads attachments. It is
// shared by all tenants: to read one on a caller's behalf, use [Tenant.Attachment].
func (h *Host) Attachments() attachment.Store { return h.tree.Attachments }

// Metrics returns the host's Prometheus collectors.
func (h *Host) Metrics() *metrics.Metrics { return h.metrics }

// Evicted delivers an error if the cluster has gone on without this node. The
// others have its sessions by then: close the host at once, and open another.
func (h *Host) Evicted() <-chan error { return h.evicted }

// Ready returns nil if the host takes new work, or else why it does not.
func (h *Host) Ready() error {
	if h.closing.Load() {
		return h.refuse("", store.ErrClosed)
	}
	err := h.store.Writable()
	if errors.Is(err, store.ErrBroken) {
		// A load balancer takes this status to mean that it should use another node.
		return messages.Errorf(messages.HostUnavailable, "%v", refusal.Broken)
	}
	return h.refuse("", err)
}

// Close refuses new work, lets model calls and tools finish until ctx ends, ends
// subscriptions and closes the store. What is unfinished resumes at the next [Open].
func (h *Host) Close(ctx context.Context) error {
	h.closeOnce.Do(func() {
		h.closing.Store(true)
		h.tree.Close(ctx)
		h.closeErr = h.release()
	})
	return h.closeErr
}
