package gate

import (
	"cmp"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/rs/zerolog"

	"troupe"
	"troupe/internal/fair"
	"troupe/internal/tracecontext"
	"troupe/messages"
)

// Config holds the settings of the same names in package gate, with the defaults filled in.
type Config struct {
	AllowedHosts                           []string
	ReadTimeout, WriteTimeout              time.Duration
	MaxConnections                         int
	MaxUploadBytes, MaxAnswerBytes         int64
	UserRequestsPerSecond, UserMaxRequests int
	Instance, Version                      string
	Log                                    zerolog.Logger
}

// Gate checks each request and passes it to its route. It refuses every caller
// until [Gate.SetAccounts].
type Gate struct {
	Host *troupe.Host
	// Mux holds the routes, and API their OpenAPI description. [Handle] adds to both.
	Mux *http.ServeMux
	API huma.API
	// Page, unless nil, gets the GET requests that no route takes, with no token.
	Page http.Handler
	// Bodies bounds one request's body, and Budget all the bodies in memory.
	Bodies BodyLimits
	Budget Budget
	// Connections counts the connections that are open, WebSockets included.
	Connections atomic.Int64

	config   Config
	accounts accounts
	answers  *fair.Memory
	codes    codes
	origins  *http.CrossOriginProtection

	protocols []Protocol
	users     activeUsers
	// userPatterns are those of the routes that are open to end users.
	userPatterns []string
}

// New returns a gate whose only routes are those that sign a browser in and out, and make users' tokens.
func New(host *troupe.Host, config Config) *Gate {
	g := &Gate{
		Host: host, config: config, Mux: http.NewServeMux(),
		Bodies: newBodyLimits(host.Limits()), origins: newOrigins(config.AllowedHosts),
	}
	g.Budget, g.answers = g.newBudget(1), fair.NewMemory(config.MaxAnswerBytes)
	g.API = newAPI(g.Mux, config.Version)
	g.API.UseMiddleware(g.guard)
	g.Mux.HandleFunc("/", g.unrouted)
	g.users.byID = map[int64]*activeUser{}
	g.loginRoutes()
	g.tokenRoute()
	return g
}

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.serve(g.Mux, w, r) }

// MetricsHandler serves /metrics and the health probes with no token, and nothing else.
func (g *Gate) MetricsHandler(metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", g.Mux)
	mux.Handle("GET /readyz", g.Mux)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		callOf(r.Context()).operation = "metrics"
		metrics.ServeHTTP(w, r)
	})
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		callOf(r.Context()).refuse(newProblem(http.StatusNotFound, messages.RequestInvalid, "this address serves only /metrics, /healthz and /readyz"))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.serve(mux, w, r) })
}

func (g *Gate) serve(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	c := g.newCall(w, r)
	defer c.finish()
	if mux == g.Mux && g.allowOrigin(c) {
		return
	}
	if err := cmp.Or(g.checkConnection(c), g.checkHost(r)); err != nil {
		c.refuse(err)
		return
	}
	// An end user must not choose whether a run is traced, join another's trace, or send a tracestate to tools.
	if c.userToken == "" {
		c.Request = tracecontext.FromHeader(c.Request)
	}
	mux.ServeHTTP(c, c.Request)
}

// unrouted takes what no route does, so that net/http's plain-text errors never show.
func (g *Gate) unrouted(w http.ResponseWriter, r *http.Request) {
	c := callOf(r.Context())
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		other := *r
		other.Method = method
		if _, pattern := g.Mux.Handler(&other); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	protocol := g.protocolOf(r.URL.Path)
	switch allow := strings.Join(allowed, ", "); {
	case allow != "":
		w.Header().Set("Allow", allow)
		c.refuse(newProblem(http.StatusMethodNotAllowed, messages.RequestInvalid, "this path takes %s", allow))
	case protocol != nil:
		c.refuse(newProblem(http.StatusNotFound, messages.RequestInvalid, "%s", protocol.NoRoute(r.URL.Path)))
	case g.Page != nil && reads && !strings.HasPrefix(r.URL.Path, "/v1/"):
		c.operation = "page"
		w.Header().Del("Cache-Control")
		g.Page.ServeHTTP(w, r)
	default:
		c.refuse(newProblem(http.StatusNotFound, messages.RequestInvalid, "there is no route %.80q; /openapi.json lists them", r.URL.Path))
	}
}
