package gate

import (
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"troupe/internal/fair"
	"troupe/messages"
)

var (
	errNoToken  = messages.Errorf(messages.RequestUnauthorized, "send a token, in the header Authorization: Bearer TOKEN")
	errBadToken = messages.Errorf(messages.RequestUnauthorized, "the token is not one of this host's")
	errRevoked  = messages.Errorf(messages.RequestUnauthorized, "the token has been revoked")
	errOrigin   = messages.Errorf(messages.RequestForbidden, "a page from another origin needs a user's token; POST /v1/tokens makes one")
	errOperator = messages.Errorf(messages.RequestForbidden, "this route needs the operator's token")
)

// guard lets a request through to its route, or refuses it.
func (g *Gate) guard(ctx huma.Context, next func(huma.Context)) {
	c, operation := callOf(ctx.Context()), ctx.Operation()
	c.operation = operation.OperationID
	needs, _ := operation.Metadata["access"].(Access)
	err := g.authorize(c, needs)
	if c.user != nil {
		defer g.endUserRequest(c.user)
	}
	if err == nil && needs != Public {
		defer c.account.endRequest()
		defer c.answer.Hold(0)
	}
	if err != nil {
		c.refuse(err)
		return
	}
	next(ctx)
}

func (g *Gate) authorize(c *Call, needs Access) error {
	if c.userToken != "" && needs != Public {
		return g.authorizeUser(c)
	}
	if err := g.checkOrigin(c.Request); err != nil || needs == Public {
		return err
	}
	account, err := g.identify(c.Request)
	if err != nil {
		return err
	}
	c.account, c.Tenant = account, g.Host.As(account.Tenant)
	if needs == Operator && account.Tenant != messages.Operator {
		return errOperator
	}
	expected, err := url.PathUnescape(c.Request.Header.Get(accountHeader))
	if err != nil {
		return messages.Invalid("%s must be a percent-encoded name", accountHeader)
	}
	if err := c.Expect(expected); err != nil {
		return err
	}
	if err := c.actAsTenant(); err != nil {
		return err
	}
	c.Caller, c.answer = c.Tenant, g.answers.Share(c.account.Tenant)
	c.ctx = fair.WithShare(c.Request.Context(), c.answer)
	return account.beginRequest()
}

// accountHeader names the account that a tab of the page acts for. Tabs share one
// cookie, so a sign-in in one of them would otherwise change whom the others act for.
const accountHeader = "X-Troupe-Account"

// Expect refuses a caller who is not the named tenant. An empty name stands for any.
func (c *Call) Expect(tenant string) error {
	if tenant != "" && tenant != c.account.Tenant {
		return messages.Errorf(messages.RequestUnauthorized, "this browser has since signed in to another account")
	}
	return nil
}

// HasCookie reports whether the caller is a browser that has signed in.
func (c *Call) HasCookie() bool {
	_, err := c.Request.Cookie(c.gate.cookieName())
	return err == nil
}

// bearer ignores another scheme, which may be for a proxy in front, with a cookie for us.
func bearer(r *http.Request) (token string, given bool) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token, true
	}
	return "", false
}

func (g *Gate) identify(r *http.Request) (*account, error) {
	if token, given := bearer(r); given {
		return g.accounts.byToken(token)
	}
	cookie, err := r.Cookie(g.cookieName())
	if err != nil {
		return nil, errNoToken
	}
	account, err := g.accounts.byCookie(cookie.Value)
	if err == nil && couldBeForm(r) {
		return nil, messages.Errorf(messages.RequestForbidden, "a POST with a cookie needs an Origin header or the content type %s", JSONType)
	}
	return account, err
}

// couldBeForm reports whether a form on another site could have sent the request,
// in a browser that names no origin.
func couldBeForm(r *http.Request) bool {
	if r.Method != http.MethodPost || namesOrigin(r) {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType != JSONType
}

func namesOrigin(r *http.Request) bool {
	return r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
}

// newOrigins trusts the allowed hosts over TLS, for a proxy that rewrites the Host header.
func newOrigins(hosts []string) *http.CrossOriginProtection {
	origins := http.NewCrossOriginProtection()
	for _, host := range hosts {
		_ = origins.AddTrustedOrigin("https://" + strings.ToLower(host))
	}
	return origins
}

// checkOrigin applies to reads as well as writes: a page on another port of the same
// machine gets the cookie sent along, and must not even hold a stream open.
func (g *Gate) checkOrigin(r *http.Request) error {
	if namesOrigin(r) && g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
		return errOrigin
	}
	return nil
}

// checkHost refuses a name that someone else may have pointed at this address.
func (g *Gate) checkHost(r *http.Request) error {
	name := strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), ".")
	same := func(allowed string) bool { return strings.EqualFold(allowed, name) }
	if _, err := netip.ParseAddr(name); err == nil || name == "" || same("localhost") || slices.ContainsFunc(g.config.AllowedHosts, same) {
		return nil
	}
	return messages.Errorf(messages.RequestForbidden, "this host does not answer to the name %.80q; add it to allowed_hosts under [server], or in Go to server.Config.AllowedHosts", name)
}
