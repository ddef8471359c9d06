package gate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"troupe/internal/fair"
	"troupe/messages"
)

// Account has the fields of the Account in package server.
type Account struct {
	Tenant, Token     string
	RequestsPerSecond int
	MaxRequests       int
}

// account is an [Account] in use.
type account struct {
	Account
	*usage
	limiter *rate.Limiter
	// signingKey signs the tokens of the tenant's users.
	signingKey []byte
	// valid ends when the token is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

// usage counts a tenant's open requests and bodies. It survives a change of token.
type usage struct {
	requests atomic.Int64
	// budget is the tenant's share of the server's. The operator has none.
	budget Budget
	// userAnswers shares out between the tenant's users a quarter of the memory for answers.
	userAnswers *fair.Memory
}

// accounts holds the current accounts, by tenant and by token.
type accounts struct {
	mu       sync.RWMutex
	byTenant map[string]*account
	// Tokens are looked up by their hash, so that timing reveals nothing about them.
	byHash map[[sha256.Size]byte]*account
}

// SetAccounts replaces all accounts, or on an error none. A token that is no longer
// its tenant's stops working at once, with its cookies and its open streams.
func (g *Gate) SetAccounts(list []Account) error {
	a := &g.accounts
	a.mu.Lock()
	defer a.mu.Unlock()
	byTenant, byHash := map[string]*account{}, map[[sha256.Size]byte]*account{}
	for _, entry := range list {
		hash := sha256.Sum256([]byte(entry.Token))
		switch {
		case entry.Token == "" || entry.Tenant == "" || byTenant[entry.Tenant] != nil:
			return fmt.Errorf("the tenant %q needs one account, with a token", entry.Tenant)
		case byHash[hash] != nil:
			return fmt.Errorf("%s and %s have the same token; each needs its own", byHash[hash].Tenant, entry.Tenant)
		}
		next := g.newAccount(entry, a.byTenant[entry.Tenant])
		byTenant[entry.Tenant], byHash[hash] = next, next
	}
	for tenant, old := range a.byTenant {
		if next := byTenant[tenant]; next == nil || next.Token != old.Token {
			old.revoke()
		}
	}
	a.byTenant, a.byHash = byTenant, byHash
	return nil
}

// newAccount carries over what still holds of the tenant's old account, if it had one.
func (g *Gate) newAccount(entry Account, old *account) *account {
	a := &account{Account: entry, signingKey: signingKey(entry.Token), usage: &usage{userAnswers: fair.NewMemory(g.config.MaxAnswerBytes / 4)}}
	if entry.RequestsPerSecond > 0 {
		a.limiter = rate.NewLimiter(rate.Limit(entry.RequestsPerSecond), entry.RequestsPerSecond)
	}
	if old != nil {
		a.usage = old.usage
	} else if entry.Tenant != messages.Operator {
		a.budget = g.newBudget(2)
	}
	if old != nil && old.Token == entry.Token {
		a.valid, a.revoke = old.valid, old.revoke
	} else {
		a.valid, a.revoke = context.WithCancel(context.Background())
	}
	return a
}

func (a *accounts) byToken(token string) (*account, error) {
	hash := sha256.Sum256([]byte(strings.TrimSpace(token)))
	a.mu.RLock()
	defer a.mu.RUnlock()
	if found := a.byHash[hash]; found != nil {
		return found, nil
	}
	return nil, errBadToken
}

// ofTenant returns nil for a tenant without an account.
func (a *accounts) ofTenant(tenant string) *account {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.byTenant[tenant]
}

// beginRequest counts a request against the limits. Unless it refuses, call endRequest later.
func (a *account) beginRequest() error {
	if a.limiter != nil && !a.limiter.Allow() {
		return messages.Errorf(messages.TenantLimit, "this tenant may send %d requests a second; slow down", a.RequestsPerSecond)
	}
	if open := a.requests.Add(1); a.MaxRequests > 0 && open > int64(a.MaxRequests) {
		a.endRequest()
		return messages.Errorf(messages.TenantLimit, "this tenant already has %d requests and streams open; close one first", a.MaxRequests)
	}
	return nil
}

func (a *account) endRequest() { a.requests.Add(-1) }
