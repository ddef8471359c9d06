package troupe

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"troupe/actors"
	"troupe/actors/session"
	"troupe/attachment"
	"troupe/internal/cluster"
	"troupe/internal/store"
	"troupe/internal/store/badger"
	"troupe/internal/store/postgres"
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
)

// Options configure a host. Only Dir and one model are needed; zero means the default.
type Options struct {
	// Dir is the data folder. One process at a time can have it open.
	Dir string
	// PostgresURL, in place of Dir, keeps everything in PostgreSQL.
	PostgresURL string
	// Cluster makes the host one of several nodes on that database.
	Cluster *ClusterOptions

	// Models are offered in this order. The first is the default, unless DefaultModel names another.
	Models       []registry.Model
	DefaultModel string
	Tools        []registry.Tool
	Commands     []registry.Command
	// Setup may add to the registry before any session resumes, and keep it to change it later.
	Setup func(*registry.Registry) error

	Limits      session.Limits
	ImageLimits messages.ImageLimits
	// NoAttachments makes a host that stores no images, and refuses them aloud.
	NoAttachments bool
	// CollectAfter is how long an image that nothing cites is kept: an hour.
	CollectAfter time.Duration
	// PassivateAfter is how long a session with nothing to do stays in memory.
	PassivateAfter time.Duration
	// Retention, if above 0, deletes each tree whose sessions have all been idle for that long.
	Retention time.Duration
	// MaxLive bounds the sessions in memory, MaxModelCalls the calls to one model
	// at once, and MaxSubscribers those of one session.
	MaxLive        int
	MaxModelCalls  int
	MaxSubscribers int

	// Log gets no prompt, reply or key. The zero value logs nothing.
	Log zerolog.Logger
}

// ClusterOptions say how a node finds and trusts the others.
type ClusterOptions = cluster.Config

// Host runs sessions. It is safe for concurrent use, and is itself the
// operator's [Tenant].
type Host struct {
	*Tenant
	tree *supervision.Tree
	// evicted is nil on a host that is alone.
	evicted   <-chan error
	closing   atomic.Bool
	closeOnce sync.Once
	closeErr  error
}

// Open starts a host on a data folder. Sessions with unfinished work resume unprompted.
func Open(options Options) (*Host, error) {
	if min(options.MaxLive, options.MaxModelCalls, options.MaxSubscribers) < 0 {
		return nil, errors.New("troupe: Options.MaxLive, MaxModelCalls and MaxSubscribers must not be negative; 0 is the default")
	}
	m := metrics.New()
	db, err := options.openStore(m)
	if err != nil {
		return nil, err
	}
	return start(options, db, m)
}

func (o *Options) openStore(m *metrics.Metrics) (store.Store, error) {
	switch {
	case o.PostgresURL != "":
		return postgres.Open(context.Background(), postgres.Config{URL: o.PostgresURL, Log: o.Log, Metrics: m})
	case o.Cluster != nil:
		return nil, errors.New("troupe: the nodes of a cluster share a database, so Options.Cluster needs Options.PostgresURL")
	case o.Dir == "":
		return nil, errors.New("troupe: Options.Dir must name the data folder")
	default:
		return badger.Open(badger.Config{Dir: o.Dir, Log: o.Log, Metrics: m})
	}
}

// start takes over db, and closes it if it fails.
func start(options Options, db store.Store, m *metrics.Metrics) (*Host, error) {
	offered, err := options.registry()
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	var images *attachment.Config
	if !options.NoAttachments {
		images = &attachment.Config{
			Objects: db, Limits: options.ImageLimits, CollectAfter: options.CollectAfter, Metrics: m, Log: options.Log,
		}
	}
	h := &Host{}
	var peers supervision.Cluster
	if options.Cluster != nil {
		node, err := cluster.New(*options.Cluster, options.Log)
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
		peers, h.evicted = node, node.Evicted()
	}
	h.tree, err = supervision.Start(actors.Config{
		Store: db, Registry: offered, Metrics: m, Log: options.Log,
		Hub:            actors.NewHub(db, m, cmp.Or(options.MaxSubscribers, DefaultMaxSubscribers)),
		Limits:         options.Limits.WithDefaults(),
		PassivateAfter: cmp.Or(options.PassivateAfter, DefaultPassivateAfter),
		MaxLive:        cmp.Or(options.MaxLive, DefaultMaxLive),
		MaxModelCalls:  cmp.Or(options.MaxModelCalls, DefaultMaxModelCalls),
	}, images, peers)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	h.Tenant = h.As(messages.Operator)
	m.WatchReady(func() bool { return h.Ready() == nil })
	if options.Retention > 0 {
		h.tree.Go(func(ctx context.Context) { h.retain(ctx, options.Retention) })
	}
	return h, nil
}

func (o *Options) registry() (*registry.Registry, error) {
	r := session.NewRegistry()
	var errs []error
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
	return r, o.Setup(r)
}

// As returns the host as a tenant sees it: with that tenant's sessions, and no other's.
func (h *Host) As(tenant string) *Tenant { return &Tenant{name: tenant, tree: h.tree} }

// Registry returns what the host offers. Changes apply from each session's next decision.
func (h *Host) Registry() *registry.Registry { return h.tree.Registry }

// Attachments returns the store through which the host admits and reads images. It is
// shared by all tenants: to read an image on a caller's behalf, use [Tenant.Attachment].
func (h *Host) Attachments() attachment.Store { return h.tree.Attachments }

// Metrics returns the host's Prometheus collectors.
func (h *Host) Metrics() *metrics.Metrics { return h.tree.Metrics }

// Evicted delivers an error if the cluster has gone on without this node. The
// others have its sessions by then: close the host at once, and open another.
func (h *Host) Evicted() <-chan error { return h.evicted }

// Ready returns nil if the host takes new work, or else the refusal that it would give.
func (h *Host) Ready() error {
	if h.closing.Load() {
		return h.refuse("", store.ErrClosed)
	}
	return h.refuse("", h.tree.Store.Writable())
}

// Close refuses new work, lets model calls and tools finish until ctx ends, ends
// subscriptions and closes the store. What is unfinished resumes at the next [Open].
func (h *Host) Close(ctx context.Context) error {
	h.closeOnce.Do(func() {
		h.closing.Store(true)
		h.tree.Close(ctx)
		h.closeErr = h.tree.Store.Close()
	})
	return h.closeErr
}
