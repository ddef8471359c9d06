package gate

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"troupe/messages"
)

const (
	cookieLife = 30 * 24 * time.Hour
	codeLife   = time.Hour
)

var (
	errBadCookie = messages.Errorf(messages.RequestUnauthorized, "the sign-in has expired, or its token was changed; sign in again")
	errBadCode   = messages.Errorf(messages.RequestUnauthorized, "the sign-in link has been used or has expired; sign in with a token")
)

type loginRequest struct {
	RPCID string `json:"rpcId,omitempty" doc:"Ignored."`
	Token string `json:"token,omitempty"`
	Code  string `json:"code,omitempty" doc:"From a sign-in link. It works once."`
}

type logoutRequest struct {
	RPCID string `json:"rpcId,omitempty" doc:"Ignored."`
}

func (g *Gate) loginRoutes() {
	HandleBody(g, Route{Pattern: "POST /v1/login", ID: "login", Summary: "Trade a token or a code for a cookie", Access: Public, MaxBody: SmallBody},
		func(c *Call, _ *None, request loginRequest) (*None, error) {
			account, err := g.login(request)
			if err == nil {
				g.setCookie(c, account.cookie(time.Now().Add(cookieLife).Unix()), int(cookieLife.Seconds()))
			}
			return nil, err
		})
	HandleBody(g, Route{Pattern: "POST /v1/logout", ID: "logout", Summary: "Clear the cookie", Access: Public, MaxBody: SmallBody},
		func(c *Call, _ *None, _ logoutRequest) (*None, error) {
			g.setCookie(c, "", -1)
			return nil, nil
		})
}

func (g *Gate) login(request loginRequest) (*account, error) {
	switch {
	case request.Token != "" && request.Code != "":
		return nil, messages.Invalid("send a token or a code, not both")
	case request.Code != "":
		return g.codes.redeem(request.Code)
	default:
		return g.accounts.byToken(request.Token)
	}
}

func (g *Gate) cookieName() string {
	sum := sha256.Sum256([]byte(g.config.Instance))
	return fmt.Sprintf("troupe_%x", sum[:4])
}

func (g *Gate) setCookie(c *Call, value string, maxAge int) {
	// Behind a proxy that ends TLS, only these headers tell.
	header := c.Request.Header
	secure := c.Request.TLS != nil || strings.HasPrefix(header.Get("Origin"), "https://") || header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(c, &http.Cookie{
		Name: g.cookieName(), Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: secure,
	})
}

// cookie is signed with the token. So the server keeps nothing, and the cookie
// outlives a restart but not the token.
func (a *account) cookie(expires int64) string {
	claim := fmt.Sprintf("%d.%s", expires, base64.RawURLEncoding.EncodeToString([]byte(a.Tenant)))
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write([]byte("troupe cookie " + claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (a *accounts) byCookie(cookie string) (*account, error) {
	// Whatever fails to parse fails the comparison too.
	first, rest, _ := strings.Cut(cookie, ".")
	second, _, _ := strings.Cut(rest, ".")
	expires, _ := strconv.ParseInt(first, 10, 64)
	tenant, _ := base64.RawURLEncoding.DecodeString(second)
	found := a.ofTenant(string(tenant))
	if found == nil || time.Now().Unix() >= expires || !hmac.Equal([]byte(cookie), []byte(found.cookie(expires))) {
		return nil, errBadCookie
	}
	return found, nil
}

// codes holds the current sign-in code.
type codes struct {
	mu      sync.Mutex
	code    string
	account *account
	expires time.Time
}

// NewCode returns a code that signs a browser in as the operator, once and within
// an hour. It replaces any earlier one.
func (g *Gate) NewCode() string {
	c := &g.codes
	c.mu.Lock()
	defer c.mu.Unlock()
	c.code, c.account, c.expires = rand.Text(), g.accounts.ofTenant(messages.Operator), time.Now().Add(codeLife)
	return c.code
}

func (c *codes) redeem(code string) (*account, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.account
	if found == nil || found.valid.Err() != nil || time.Now().After(c.expires) || !hmac.Equal([]byte(code), []byte(c.code)) {
		return nil, errBadCode
	}
	c.account = nil
	return found, nil
}
