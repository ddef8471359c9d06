package server

import (
	"cmp"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/rs/zerolog"

	"troupe"
	"troupe/messages"
)

// Defaults for [Config].
const (
	DefaultReadTimeout    = 10 * time.Second
	DefaultWriteTimeout   = 30 * time.Second
	DefaultMaxConnections = 16384
	DefaultMaxUploadBytes = 128 << 20
)

// Config tunes a [Server]. Zero means the default.
type Config struct {
	// AllowedHosts are the names, besides localhost and any IP address, by which
	// clients may reach the server.
	AllowedHosts []string
	// ReadTimeout is how long a client may take over its headers or pause in a body,
	// and WriteTimeout how long it may leave an answer unread.
	ReadTimeout, WriteTimeout time.Duration
	// MaxConnections is lowered to what the process's limit on open files allows.
	MaxConnections int
	// MaxUploadBytes bounds the bodies of a photo's size that are in memory at once.
	MaxUploadBytes int64

	// Page, unless nil, gets the GET requests that no route takes, with no token.
	Page http.Handler
	// Instance tells this server's cookie from that of another on the same machine,
	// since a browser keeps cookies by host name and not by port.
	Instance string
	// Version goes into the API's description.
	Version string
	Log     zerolog.Logger
}

// Server is the API of one host. It refuses everyone until [Server.SetAccounts].
type Server struct {
	host   *troupe.Host
	config Config
	mux    *http.ServeMux
	api    huma.API

	accounts    accounts
	codes       codes
	bodies      bodyLimits
	budget      budget
	origins     *http.CrossOriginProtection
	connections atomic.Int64
}

// New returns the API of a host.
func New(host *troupe.Host, config Config) *Server {
	config.ReadTimeout = cmp.Or(config.ReadTimeout, DefaultReadTimeout)
	config.WriteTimeout = cmp.Or(config.WriteTimeout, DefaultWriteTimeout)
	config.MaxConnections = withinFileLimit(cmp.Or(config.MaxConnections, DefaultMaxConnections))
	config.MaxUploadBytes = cmp.Or(config.MaxUploadBytes, DefaultMaxUploadBytes)
	s := &Server{
		host: host, config: config, mux: http.NewServeMux(),
		bodies: newBodyLimits(host.Limits()), origins: newOrigins(config.AllowedHosts),
	}
	s.budget = s.newBudget(1)
	s.api = newAPI(s.mux, config.Version)
	s.api.UseMiddleware(s.guard)
	s.mux.HandleFunc("/", s.unrouted)

	s.sessionRoutes()
	s.messageRoutes()
	s.eventRoutes()
	s.attachmentRoutes()
	s.offerRoutes()
	s.loginRoutes()
	s.operatorRoutes()
	s.adminRoutes()
	s.pageRoutes()
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.serve(s.mux, w, r) }

func (s *Server) serve(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	c := s.newCall(w, r)
	defer c.finish()
	if err := cmp.Or(s.checkConnection(c), s.checkHost(r)); err != nil {
		c.refuse(err)
		return
	}
	mux.ServeHTTP(c, c.request)
}

// unrouted takes what no route does, so that net/http's plain-text errors never show.
func (s *Server) unrouted(w http.ResponseWriter, r *http.Request) {
	c := callOf(r.Context())
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		other := *r
		other.Method = method
		if _, pattern := s.mux.Handler(&other); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch allow := strings.Join(allowed, ", "); {
	case allow != "":
		w.Header().Set("Allow", allow)
		c.refuse(newProblem(http.StatusMethodNotAllowed, messages.RequestInvalid, "this path takes %s", allow))
	case s.config.Page != nil && reads && !strings.HasPrefix(r.URL.Path, "/v1/"):
		c.operation = "page"
		w.Header().Del("Cache-Control")
		s.config.Page.ServeHTTP(w, r)
	default:
		c.refuse(newProblem(http.StatusNotFound, messages.RequestInvalid, "there is no route %.80q; /openapi.json lists them", r.URL.Path))
	}
}
