package config

import (
	"maps"
	"strings"
	"time"

	"troupe/mcp"
)

func (l *loader) mcpServers() {
	l.config.MCP = map[string]mcp.Config{}
	for _, name := range inOrder(l.document, "mcp", l.file.MCP) {
		table, k := l.file.MCP[name], key{"mcp", name}
		l.checkName(k)
		server := mcp.Config{
			Command:  table.Command,
			Dir:      l.resolve(table.Dir),
			Env:      map[string]string{},
			URL:      strings.TrimSpace(table.URL),
			Headers:  l.headers(k, table.Headers, table.HeadersEnv),
			Parallel: table.Parallel,
			Timeout:  time.Duration(table.Timeout),
		}
		server.Approve, server.ApproveTools = splitPolicies(table.Approve)
		maps.Copy(server.Env, table.Env)
		for _, variable := range table.PassEnv {
			server.Env[strings.TrimSpace(variable)] = l.secret(k.at("pass_env"), variable)
		}
		if token := l.secret(k.at("token_env"), table.TokenEnv); token != "" {
			server.Headers["Authorization"] = "Bearer " + strings.TrimSpace(token)
		}
		l.failField(k, server.Check())
		l.config.MCP[name] = server
	}
}

// otherTools stands, in a table of policies, for the tools that it does not name.
const otherTools = "*"

func splitPolicies(approve policies) (others string, byTool map[string]string) {
	table, ok := approve.(map[string]any)
	if !ok {
		text, _ := approve.(string)
		return strings.TrimSpace(text), nil
	}
	byTool = map[string]string{}
	for tool, policy := range table {
		byTool[tool] = strings.TrimSpace(policy.(string))
	}
	others = byTool[otherTools]
	delete(byTool, otherTools)
	return others, byTool
}
