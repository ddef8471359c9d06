// Package metrics names every Prometheus collector of a host. Each label takes
// its values from a closed set or from the config, never from a caller.
package metrics

import (
	"maps"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"troupe/messages"
)

// Metrics is one host's collectors, on a registry of its own.
type Metrics struct {
	Registry *prometheus.Registry

	SessionsLive   prometheus.Gauge
	Sessions       *prometheus.GaugeVec
	InboxMessages  prometheus.Gauge
	Messages       *prometheus.CounterVec
	AcceptSeconds  prometheus.Histogram
	Turns          *prometheus.CounterVec
	Commands       *prometheus.CounterVec
	Compactions    *prometheus.CounterVec
	Restarts       *prometheus.CounterVec
	SessionsAside  prometheus.Gauge
	Subscribers    prometheus.Gauge
	OutboxMessages prometheus.Gauge
	MailSeconds    prometheus.Histogram
	Expired        prometheus.Counter

	ModelCalls        *prometheus.CounterVec
	ModelErrors       *prometheus.CounterVec
	ModelRetries      *prometheus.CounterVec
	ModelDown         *prometheus.GaugeVec
	ModelTokens       *prometheus.CounterVec
	FirstTokenSeconds *prometheus.HistogramVec
	ToolCalls         *prometheus.CounterVec
	ToolSeconds       prometheus.Histogram

	Admissions        *prometheus.CounterVec
	AdmissionSeconds  prometheus.Histogram
	AttachmentObjects prometheus.Gauge
	AttachmentBytes   prometheus.Gauge
	Collected         prometheus.Counter

	CommitSeconds prometheus.Histogram
	CommitBatch   prometheus.Histogram
	DiskUsed      prometheus.Gauge
	DiskFree      prometheus.Gauge
	DamagedFiles  prometheus.Gauge
	LastBackup    prometheus.Gauge

	Requests *prometheus.CounterVec

	WebhookDeliveries *prometheus.CounterVec
	webhookBacklog    *prometheus.GaugeVec
	// backlogged is what that gauge was last set to.
	backlogged map[string]int

	own                       *prometheus.Registry
	mail                      underWay
	usageTokens, usageCost    *prometheus.CounterVec
	waitingTurns, queuedTurns *prometheus.GaugeVec
	// waitedFor holds the models that those two have a series for.
	waitedFor     map[string]int
	oldestMessage atomic.Pointer[func() float64]
	ready         atomic.Pointer[func() bool]
}

// New returns the collectors, with Go's and the process's own.
func New() *Metrics {
	r := registrar{prometheus.NewRegistry()}
	seconds := prometheus.ExponentialBuckets(0.0005, 2, 18)
	m := &Metrics{
		Registry: prometheus.NewRegistry(),
		own:      r.Registry,

		SessionsLive:   r.gauge("sessions_live", "Sessions whose actor is in memory."),
		Sessions:       r.gauges("sessions", "Live sessions by status.", "status"),
		InboxMessages:  r.gauge("inbox_messages", "Messages that wait in the inboxes of live sessions."),
		Messages:       r.counters("messages_total", "Messages accepted into an inbox.", "source"),
		AcceptSeconds:  r.histogram("accept_seconds", "Time from a prompt to its synced commit, admission included.", seconds),
		Turns:          r.counters("turns_total", "Turns ended.", "reason"),
		Commands:       r.counters("commands_total", "Commands run.", "kind"),
		Compactions:    r.counters("compactions_total", "Compactions ended.", "outcome"),
		Restarts:       r.counters("session_restarts_total", "Sessions restarted from their log.", "cause"),
		SessionsAside:  r.gauge("sessions_set_aside", "Sessions set aside because they keep failing."),
		Subscribers:    r.gauge("subscribers", "Open event streams."),
		OutboxMessages: r.gauge("outbox_messages", "Mail between sessions that has not settled."),
		MailSeconds:    r.histogram("outbox_lag_seconds", "Time from posting mail to its receiver's commit.", seconds),
		Expired:        r.counters("sessions_expired_total", "Trees that retention deleted.").WithLabelValues(),

		ModelCalls:   r.counters("model_calls_total", "Model calls started.", "model"),
		ModelErrors:  r.counters("model_errors_total", "Model calls that failed.", "model", "kind"),
		ModelRetries: r.counters("model_retries_total", "Steps that were tried again.", "model"),
		ModelDown:    r.gauges("model_down", "1 while a model fails even its probe, so that its turns wait.", "model"),
		waitingTurns: r.gauges("model_waiting_turns", "Turns that wait for a model that is down or rate limited, on all nodes.", "model"),
		queuedTurns:  r.gauges("model_queued_turns", "Turns that wait in the store for a place under max_model_calls, on all nodes.", "model"),
		ModelTokens:  r.counters("model_tokens_total", "Tokens that providers reported; input includes cached.", "model", "type"),
		usageTokens:  r.counters("usage_tokens_total", "Tokens added to the ledger; input includes cached and cache_write.", "tenant", "model", "type"),
		usageCost:    r.counters("usage_cost_usd_total", "Dollars added to the ledger.", "tenant", "model"),
		FirstTokenSeconds: r.histograms("first_token_seconds",
			"Time from a step's commit to the first piece of its reply.", seconds, "model"),
		ToolCalls:   r.counters("tool_calls_total", "Tool calls closed, by \"ok\" or their error code.", "outcome"),
		ToolSeconds: r.histogram("tool_seconds", "Run time of outside tools.", seconds),

		Admissions:        r.counters("admissions_total", "Batches of images, by \"ok\" or their error code.", "code"),
		AdmissionSeconds:  r.histogram("admission_seconds", "Time to admit a batch of images, waiting included.", seconds),
		AttachmentObjects: r.gauge("attachment_objects", "Images stored."),
		AttachmentBytes:   r.gauge("attachment_bytes", "Size of the images stored."),
		Collected:         r.counters("attachments_collected_total", "Images removed because nothing cites them.").WithLabelValues(),

		CommitSeconds: r.histogram("commit_seconds", "Time to write and sync one group of commits.", seconds),
		CommitBatch:   r.histogram("commit_batch_size", "Commits that shared one sync.", prometheus.ExponentialBuckets(1, 2, 11)),
		DiskUsed:      r.gauge("disk_used_bytes", "Disk space that the store takes."),
		DiskFree:      r.gauge("disk_free_bytes", "Free space on the store's disk."),
		DamagedFiles:  r.gauge("damaged_files", "Files of the store's database that have been found damaged."),
		LastBackup:    r.gauge("backup_last_success_timestamp_seconds", "When this process last served a whole backup, or 0."),

		WebhookDeliveries: r.counters("webhook_deliveries_total", "Attempts that were delivered or failed, and events that expired.", "webhook", "outcome"),
		webhookBacklog:    r.gauges("webhook_backlog_sessions", "Sessions with events that wait for a webhook, on all nodes.", "webhook"),

		Requests: r.counters("http_requests_total", "HTTP requests answered.", "operation", "status"),
	}
	r.watch("outbox_oldest_message_seconds", "Age of the oldest mail that has not settled.", m.mail.oldest)
	r.watch("inbox_oldest_message_seconds", "Age of the oldest message that waits in a running session.", m.oldestMessageSeconds)
	r.watch("ready", "1 if the host takes new work; 0 while its disk is full or it stops.", m.readiness)
	m.Registry.MustRegister(m.own, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Prometheus sees no increase in a series that first appears at 1.
	for _, cause := range []string{"panic", "store", "fenced"} {
		m.Restarts.WithLabelValues(cause)
	}
	for _, reason := range []messages.TurnEndReason{
		messages.EndCompleted, messages.EndMaxTokens, messages.EndMaxSteps, messages.EndBudget, messages.EndAborted, messages.EndError,
	} {
		m.Turns.WithLabelValues(string(reason))
	}
	return m
}

// Collector returns Troupe's own collectors as one, without Go's and the process's.
func (m *Metrics) Collector() prometheus.Collector { return m.own }

// WatchOldestMessage exports what age returns at each scrape.
func (m *Metrics) WatchOldestMessage(age func() float64) { m.oldestMessage.Store(&age) }

// WatchModel exports a model's health before anything is known of it.
func (m *Metrics) WatchModel(name string) {
	m.ModelDown.WithLabelValues(name)
	m.waitingTurns.WithLabelValues(name)
	m.queuedTurns.WithLabelValues(name)
}

// CountUsage exports what was added to a tenant's ledger.
func (m *Metrics) CountUsage(tenant, model string, used messages.UsageAmounts) {
	m.usageTokens.WithLabelValues(tenant, model, "input").Add(float64(used.InputTokens))
	m.usageTokens.WithLabelValues(tenant, model, "output").Add(float64(used.OutputTokens))
	m.usageTokens.WithLabelValues(tenant, model, "cached").Add(float64(used.CachedTokens))
	m.usageTokens.WithLabelValues(tenant, model, "cache_write").Add(float64(used.CacheWriteTokens))
	m.usageCost.WithLabelValues(tenant, model).Add(used.CostUSD)
}

// SetWaitingTurns exports how many turns wait for each model to come back, and how many
// for a place at it. It is for one goroutine at a time.
func (m *Metrics) SetWaitingTurns(down, queued map[string]int) {
	current := map[string]int{}
	maps.Copy(current, down)
	maps.Copy(current, queued)
	for _, models := range []map[string]int{m.waitedFor, current} {
		for model := range models {
			m.waitingTurns.WithLabelValues(model).Set(float64(down[model]))
			m.queuedTurns.WithLabelValues(model).Set(float64(queued[model]))
		}
	}
	m.waitedFor = current
}

// WatchReady exports what ready returns at each scrape.
func (m *Metrics) WatchReady(ready func() bool) { m.ready.Store(&ready) }

func (m *Metrics) oldestMessageSeconds() float64 {
	if age := m.oldestMessage.Load(); age != nil {
		return (*age)()
	}
	return 0
}

func (m *Metrics) readiness() float64 {
	if ready := m.ready.Load(); ready != nil && (*ready)() {
		return 1
	}
	return 0
}

type registrar struct{ *prometheus.Registry }

const namespace = "troupe"

func (r registrar) counters(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	r.MustRegister(vec)
	return vec
}

func (r registrar) gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels)
	r.MustRegister(vec)
	return vec
}

func (r registrar) gauge(name, help string) prometheus.Gauge {
	return r.gauges(name, help).WithLabelValues()
}

func (r registrar) watch(name, help string, value func() float64) {
	r.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, value))
}

func (r registrar) histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	r.MustRegister(vec)
	return vec
}

func (r registrar) histogram(name, help string, buckets []float64) prometheus.Histogram {
	histogram := prometheus.NewHistogram(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets})
	r.MustRegister(histogram)
	return histogram
}
