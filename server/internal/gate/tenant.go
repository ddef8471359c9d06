package gate

import (
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"troupe/internal/store"
	"troupe/messages"
)

// tenantParameter is taken by every route that needs a token. The guard deals with it.
var tenantParameter = &huma.Param{
	Name: "tenant", In: "query", Schema: &huma.Schema{Type: huma.TypeString},
	Description: "For the operator: the tenant to act as, which may be one that was removed.",
}

// actAsTenant applies the tenant parameter, and takes it out of the query, since a
// route refuses a parameter that is not its own.
func (c *Call) actAsTenant() error {
	if c.Request.URL.RawQuery == "" {
		return nil
	}
	names, given := c.Request.URL.Query()[tenantParameter.Name]
	switch {
	case !given:
		return nil
	case len(names) > 1 || names[0] == "" || len(names[0]) > store.MaxName:
		return messages.Invalid("tenant must be given once, and be a tenant's name")
	case names[0] != c.account.Tenant && c.account.Tenant != messages.Operator:
		return messages.Errorf(messages.RequestForbidden, "only the operator can act as another tenant")
	}
	rest := *c.Request.URL
	rest.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(rest.RawQuery, "&"), func(pair string) bool {
		parsed, _ := url.ParseQuery(pair)
		return parsed.Has(tenantParameter.Name)
	}), "&")
	c.Request.URL, c.Tenant = &rest, c.gate.Host.As(names[0])
	return nil
}

// Tenants lists by name the accounts other than the operator's. It never returns nil.
func (g *Gate) Tenants() []string {
	g.accounts.mu.RLock()
	defer g.accounts.mu.RUnlock()
	names := []string{}
	for name := range g.accounts.byTenant {
		if name != messages.Operator {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
