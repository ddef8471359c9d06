package gate

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"troupe"
	"troupe/messages"
)

const (
	defaultTokenSeconds = 60 * 60
	maxTokenSeconds     = 24 * 60 * 60
	// maxTokenAgents keeps a token within the size of header that proxies take.
	maxTokenAgents = 64
)

var errExpired = messages.Errorf(messages.RequestUnauthorized, "the token has expired; get a new one")

// userClaims is what an end user's token says. The issuer is the tenant, and the subject the user.
type userClaims struct {
	jwt.RegisteredClaims
	// UserID is a string because JavaScript would round so large a number.
	UserID int64    `json:"uid,string"`
	Agents []string `json:"agents"`
}

var tokenParser = jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())

// signingKey comes from the tenant's token. So the server keeps nothing, every node of a
// cluster takes a user's token, and rotating the tenant's voids it.
func signingKey(token string) []byte {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("troupe user token"))
	return mac.Sum(nil)
}

func (g *Gate) tokenRoute() {
	HandleBody(g, Route{Pattern: "POST /v1/tokens", ID: "create-token", Summary: "Make a token for an end user", Status: http.StatusCreated, MaxBody: SmallBody},
		func(c *Call, _ *None, request messages.TokenRequest) (*Reply[messages.Token], error) {
			return Answer(g.NewUserToken(c.Context(), c.Tenant.Name(), request))
		})
}

// NewUserToken makes a token for one of a tenant's end users.
func (g *Gate) NewUserToken(ctx context.Context, tenant string, request messages.TokenRequest) (messages.Token, error) {
	signer, host := g.accounts.ofTenant(tenant), g.Host.As(tenant)
	if signer == nil {
		return messages.Token{}, messages.Invalid("the tenant %.80q has no token of its own, with which to sign a user's", tenant)
	}
	if err := checkTokenRequest(ctx, host, request); err != nil {
		return messages.Token{}, err
	}
	user, err := host.AsUser(ctx, troupe.UserGrant{Name: request.User})
	if err != nil {
		return messages.Token{}, err
	}
	expires := jwt.NewNumericDate(time.Now().Add(time.Duration(cmp.Or(request.TTLSeconds, defaultTokenSeconds)) * time.Second))
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, userClaims{
		RegisteredClaims: jwt.RegisteredClaims{Issuer: tenant, Subject: request.User, ExpiresAt: expires},
		UserID:           user.Grant().ID, Agents: request.Agents,
	}).SignedString(signer.signingKey)
	return messages.Token{Token: token, ExpiresAt: expires.UTC()}, err
}

func checkTokenRequest(ctx context.Context, tenant *troupe.Tenant, request messages.TokenRequest) error {
	switch {
	case request.TTLSeconds < 0 || request.TTLSeconds > maxTokenSeconds:
		return messages.Invalid("ttlSeconds must be from 1 to %d; leave it out for an hour", maxTokenSeconds)
	case request.Agents == nil:
		return messages.Invalid("agents is required; send [] for a user who may only read their sessions")
	case len(request.Agents) > maxTokenAgents:
		return messages.Invalid("there are %d agents; the limit is %d", len(request.Agents), maxTokenAgents)
	}
	for _, name := range request.Agents {
		if refused := messages.CheckAgentName(name); refused != nil {
			return refused
		}
		if _, err := tenant.Agent(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// byUserToken returns the account that signed a user's token. Only the store knows whether the user still exists.
func (a *accounts) byUserToken(token string) (signer *account, _ *userClaims, _ error) {
	var claims userClaims
	_, err := tokenParser.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) {
		signer = a.ofTenant(claims.Issuer)
		if signer == nil {
			return nil, errBadToken
		}
		return signer.signingKey, nil
	})
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return nil, nil, errExpired
	case err != nil || claims.UserID == 0:
		return nil, nil, errBadToken
	default:
		return signer, &claims, nil
	}
}
