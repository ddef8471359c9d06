package config

import (
	"cmp"
	"slices"
	"strings"

	"troupe/messages"
	"troupe/registry"
	"troupe/server"
)

// A tenant's limits, unless its table sets others.
const (
	defaultMaxTurns          = 256
	defaultMaxRequests       = 2048
	defaultRequestsPerSecond = 100
)

const maxName = 64

func (l *loader) tenants() {
	l.config.Grants = map[string]registry.Grant{}
	for _, name := range inOrder(l.document, "tenants", l.file.Tenants) {
		table, k := l.file.Tenants[name], key{"tenants", name}
		if l.checkName(k); strings.EqualFold(name, messages.Operator) {
			l.fail(k, "has a name that is reserved for the operator; choose another")
		}
		l.config.Grants[name] = l.grant(k, table)
		l.config.Accounts = append(l.config.Accounts, server.Account{
			Tenant:            name,
			Token:             l.token(k, table),
			MaxRequests:       cmp.Or(int(table.MaxRequests), defaultMaxRequests),
			RequestsPerSecond: cmp.Or(int(table.RequestsPerSecond), defaultRequestsPerSecond),
		})
	}
}

// checkName is for a table whose name goes into stored keys or the names of tools.
func (l *loader) checkName(k key) {
	if name := k[len(k)-1]; !bareKey.MatchString(name) || len(name) > maxName {
		l.fail(k, "needs a name of up to %d ASCII letters, digits, _ or -", maxName)
	}
}

func (l *loader) grant(k key, table tenantTable) registry.Grant {
	grant := registry.Grant{
		ToolGroups: l.chooseEach(k.at("mcp"), table.MCP, inOrder(l.document, "mcp", l.file.MCP)),
		MaxTurns:   cmp.Or(int(table.MaxTurns), defaultMaxTurns),
		MaxStorage: int64(table.MaxStorage),
	}
	if table.Models != nil {
		if grant.Models = l.chooseEach(k.at("models"), *table.Models, l.modelNames()); len(grant.Models) == 0 {
			l.fail(k.at("models"), "is empty; name a model, or leave the key out for all")
		}
	}
	grant.Agents = l.grantAgents(k.at("agents"), table.Agents, grant)
	grant.DailyUSD, grant.UserDailyUSD = l.dailyLimit(k.at("daily_usd"), table.DailyUSD), l.dailyLimit(k.at("user_daily_usd"), table.UserDailyUSD)
	if err := grant.CheckSpending(l.config.Host.Models); err != nil {
		l.fail(k, "%v", err)
	}
	return grant
}

func (l *loader) dailyLimit(k key, limit *dollars) float64 {
	if limit == nil {
		return 0
	}
	if *limit == 0 {
		l.fail(k, "must be above 0; leave the key out for no limit")
	}
	return float64(*limit)
}

func (l *loader) token(k key, table tenantTable) (token string) {
	var err error
	switch variable, path := strings.TrimSpace(table.TokenEnv), l.resolve(table.TokenFile); {
	case (variable == "") == (path == ""):
		l.fail(k, "needs either token_env or token_file")
	case path != "":
		k = k.at("token_file")
		token, err = readToken(path)
	default:
		k = k.at("token_env")
		if text := l.secret(k, variable); !messages.Blank(text) {
			token, err = parseToken(variable, text)
		}
	}
	if err != nil {
		l.fail(k, "can't be used: %v", err)
	}
	if i := slices.IndexFunc(l.config.Accounts, func(a server.Account) bool { return a.Token == token }); i >= 0 && token != "" {
		l.fail(k, "gives the same token as the tenant %s; each needs its own", l.config.Accounts[i].Tenant)
	}
	return token
}
