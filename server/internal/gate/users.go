package gate

import (
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/cors"
	"golang.org/x/time/rate"

	"troupe"
	"troupe/internal/access"
	"troupe/internal/fair"
	"troupe/messages"
)

// burstTime is how much of their rate a user may spend at once, as a page does when it loads.
const burstTime = 3 * time.Second

var errNotForUsers = messages.Errorf(messages.RequestForbidden, "a user's token can't use this route")

// anyOrigin allows no credentials, so a browser sends no cookie under it.
var anyOrigin = cors.New(cors.Options{
	AllowedOrigins: []string{"*"}, AllowedHeaders: []string{"*"}, ExposedHeaders: []string{"*"},
	AllowedMethods: []string{http.MethodHead, http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
	MaxAge:         int(time.Hour.Seconds()),
})

// userToken returns a request's token if that has the form of a user's, valid or not.
func (g *Gate) userToken(r *http.Request) string {
	token, _ := bearer(r)
	if strings.Count(token, ".") != 2 {
		return ""
	}
	if _, err := g.accounts.byToken(token); err == nil {
		return ""
	}
	return strings.TrimSpace(token)
}

// allowOrigin lets any page read the answer to a request with a user's token, a refusal too.
// It reports whether the request was a preflight for a route that is open to users, which it answers.
func (g *Gate) allowOrigin(c *Call) (answered bool) {
	if c.Request.Method == http.MethodOptions {
		asked := *c.Request
		asked.Method = c.Request.Header.Get("Access-Control-Request-Method")
		_, pattern := g.Mux.Handler(&asked)
		answered = slices.Contains(g.userPatterns, pattern)
	} else {
		c.userToken = g.userToken(c.Request)
	}
	if answered {
		c.operation = "preflight"
	}
	if answered || c.userToken != "" {
		anyOrigin.HandlerFunc(c, c.Request)
	}
	return answered
}

// authorizeUser is authorize for a user's token. The user's own limits come before the
// tenant's, so a request that they refuse costs the tenant nothing.
func (g *Gate) authorizeUser(c *Call) error {
	account, claims, err := g.accounts.byUserToken(c.userToken)
	if err != nil {
		return err
	}
	c.account, c.expires = account, claims.ExpiresAt.Time
	c.user, err = g.beginUserRequest(account, claims.UserID)
	if err != nil {
		return err
	}
	c.User, err = g.Host.As(account.Tenant).AsUser(c.Context(), troupe.UserGrant{Name: claims.Subject, Agents: claims.Agents, ID: claims.UserID})
	switch {
	case err != nil:
		return access.Refusal(err)
	case !slices.Contains(access.Routes, c.operation):
		return errNotForUsers
	case c.Request.URL.Query().Has(tenantParameter.Name):
		return messages.Errorf(messages.RequestForbidden, "a user's token can't act as a tenant; leave the parameter out")
	}
	c.Caller = c.User
	c.answer = account.userAnswers.Share(claims.Subject).Within(g.answers.Share(account.Tenant))
	c.ctx = fair.WithShare(c.Request.Context(), c.answer)
	return access.Refusal(account.beginRequest())
}

// activeUsers holds the users who have a request open, or had one within burstTime. By then a
// user's rate has been made up in full, so there is nothing to remember of an idle one.
type activeUsers struct {
	mu   sync.Mutex
	byID map[int64]*activeUser
}

type activeUser struct {
	limiter  *rate.Limiter
	requests int
	// budget has room for one large body of each class.
	budget Budget
	// forget fires burstTime after the last request has ended.
	forget *time.Timer
}

// beginUserRequest counts a request against a user's limits. Unless it refuses, call endUserRequest later.
func (g *Gate) beginUserRequest(tenant *account, id int64) (*activeUser, error) {
	perSecond := access.Limit(g.config.UserRequestsPerSecond, tenant.RequestsPerSecond)
	maxRequests := access.Limit(g.config.UserMaxRequests, tenant.MaxRequests)
	g.users.mu.Lock()
	defer g.users.mu.Unlock()
	user := g.users.byID[id]
	if user == nil {
		user = &activeUser{limiter: rate.NewLimiter(rate.Limit(perSecond), perSecond*int(burstTime.Seconds())), budget: g.newBudget(math.MaxInt64)}
		user.forget = time.AfterFunc(burstTime, func() { g.users.forget(id, user) })
		g.users.byID[id] = user
	}
	switch {
	case user.requests >= maxRequests:
		return nil, messages.Errorf(messages.TenantLimit, "you already have %d requests and streams open; close one first", maxRequests)
	case !user.limiter.Allow():
		return nil, messages.Errorf(messages.TenantLimit, "you may send %d requests a second; slow down", perSecond)
	}
	user.requests++
	return user, nil
}

func (g *Gate) endUserRequest(user *activeUser) {
	g.users.mu.Lock()
	defer g.users.mu.Unlock()
	user.requests--
	user.forget.Reset(burstTime)
}

func (a *activeUsers) forget(id int64, user *activeUser) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if user.requests == 0 && a.byID[id] == user {
		delete(a.byID, id)
	}
}
