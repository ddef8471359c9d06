package server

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

func (s *Server) loginRoutes() {
	handleBody(s, route{pattern: "POST /v1/login", id: "login", summary: "Trade a token or a code for a cookie", access: public, maxBody: smallBody},
		func(c *call, _ *none, request loginRequest) (*none, error) {
			account, err := s.login(request)
			if err == nil {
				s.setCookie(c, account.cookie(time.Now().Add(cookieLife).Unix()), int(cookieLife.Seconds()))
			}
			return nil, err
		})
	handleBody(s, route{pattern: "POST /v1/logout", id: "logout", summary: "Clear the cookie", access: public, maxBody: smallBody},
		func(c *call, _ *none, _ logoutRequest) (*none, error) {
			s.setCookie(c, "", -1)
			return nil, nil
		})
}

func (s *Server) login(request loginRequest) (*account, error) {
	switch {
	case request.Token != "" && request.Code != "":
		return nil, invalid("send a token or a code, not both")
	case request.Code != "":
		return s.codes.redeem(request.Code)
	default:
		return s.accounts.byToken(request.Token)
	}
}

func (s *Server) cookieName() string {
	sum := sha256.Sum256([]byte(s.config.Instance))
	return fmt.Sprintf("troupe_%x", sum[:4])
}

func (s *Server) setCookie(c *call, value string, maxAge int) {
	// Behind a proxy that ends TLS, only these headers tell.
	header := c.request.Header
	secure := c.request.TLS != nil || strings.HasPrefix(header.Get("Origin"), "https://") || header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(c, &http.Cookie{
		Name: s.cookieName(), Value: value, Path: "/", MaxAge: maxAge,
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
	found := a.of(string(tenant))
	if found == nil || time.Now().Unix() >= expires || !hmac.Equal([]byte(cookie), []byte(found.cookie(expires))) {
		return nil, errBadCookie
	}
	return found, nil
}

// codes holds the one sign-in code that is open.
type codes struct {
	mu      sync.Mutex
	code    string
	account *account
	expires time.Time
}

// NewCode returns a code that signs a browser in as the operator, once and within
// an hour. It replaces any earlier one.
func (s *Server) NewCode() string {
	c := &s.codes
	c.mu.Lock()
	defer c.mu.Unlock()
	c.code, c.account, c.expires = rand.Text(), s.accounts.of(messages.Operator), time.Now().Add(codeLife)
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
