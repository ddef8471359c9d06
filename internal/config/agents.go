package config

import (
	"encoding/json"
	"slices"
	"strings"

	"troupe/actors/session"
	"troupe/messages"
	"troupe/registry"
)

// agents checks what the file alone can show. The names of tools are checked by the host, which knows them.
func (l *loader) agents() {
	for _, name := range l.agentNames() {
		table, k := l.file.Agents[name], key{"agents", name}
		l.checkName(k)
		agent := messages.Agent{
			Name: name, Description: strings.TrimSpace(table.Description), System: strings.TrimSpace(l.system(k, table)),
			AllowedTools: trimEach(table.AllowedTools), VisibleTools: trimEach(table.VisibleTools), Subagents: trimEach(table.Subagents),
			OutputSchema: l.schema(k.at("output_schema"), table.OutputSchema),
			MaxSteps:     int(table.MaxSteps), QuestionTimeoutSeconds: int(table.QuestionTimeoutSeconds),
		}
		if table.Model != "" {
			agent.Model = l.choose(k.at("model"), table.Model, l.modelNames()...)
		}
		if _, refusal := session.CheckOutputSchema(agent.OutputSchema); refusal != nil {
			l.fail(k.at("output_schema"), "%s", strings.TrimPrefix(refusal.Message, "outputSchema "))
		}
		l.chooseEach(k.at("subagents"), subagentNames(agent), l.agentNames())
		for _, tool := range table.Tools {
			agent.Tools = append(agent.Tools, messages.ToolSpec{
				Name: strings.TrimSpace(tool.Name), Description: strings.TrimSpace(tool.Description), ReadOnly: tool.ReadOnly, Ask: tool.Ask,
				UserRuns:    tool.UserRuns,
				InputSchema: l.schema(k.at("tools").at("input_schema"), tool.InputSchema),
			})
		}
		l.config.Host.Agents = append(l.config.Host.Agents, agent)
	}
}

func (l *loader) agentNames() []string { return inOrder(l.document, "agents", l.file.Agents) }

func trimEach(values []string) (trimmed []string) {
	for _, value := range values {
		trimmed = append(trimmed, strings.TrimSpace(value))
	}
	return trimmed
}

func subagentNames(agent messages.Agent) (names []string) {
	for _, ref := range agent.Subagents {
		name, _, _ := strings.Cut(ref, "@")
		names = append(names, name)
	}
	return names
}

func (l *loader) system(k key, table agentTable) string {
	path := l.resolve(table.SystemFile)
	if path == "" {
		return table.System
	}
	if table.System != "" {
		l.fail(k, "has both system and system_file; keep one")
	}
	text, err := readText(path)
	if err != nil {
		l.fail(k.at("system_file"), "can't be read: %v", err)
	}
	return string(text)
}

// schema returns a schema as JSON. A table's keys are sorted, while a text keeps its order.
func (l *loader) schema(k key, value schema) json.RawMessage {
	if value == nil {
		return nil
	}
	if text, isText := value.(string); isText {
		value = json.RawMessage(text)
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		l.fail(k, "is not valid JSON: %v", err)
	}
	return encoded
}

// grantAgents refuses an agent that could not work for a tenant with the rest of its grant.
func (l *loader) grantAgents(k key, names []string, grant registry.Grant) []string {
	if names == nil {
		return nil
	}
	granted := l.chooseEach(k, names, l.agentNames())
	for _, agent := range l.config.Host.Agents {
		name := agent.Name
		if !slices.Contains(granted, name) {
			continue
		}
		for _, subagent := range subagentNames(agent) {
			if !slices.Contains(granted, subagent) {
				l.fail(k, "has %s, but not its subagent %.80q", name, subagent)
			}
		}
		if agent.Model != "" && grant.Models != nil && !slices.Contains(grant.Models, agent.Model) {
			l.fail(k, "has %s, but the tenant's models lack its model %.80q", name, agent.Model)
		}
		for _, tool := range agent.AllowedTools {
			server, _, _ := strings.Cut(tool, "__")
			if _, exists := l.file.MCP[server]; exists && !slices.Contains(grant.ToolGroups, server) {
				l.fail(k, "has %s, but the tenant's mcp lacks the server of its tool %.80q", name, tool)
			}
		}
	}
	return granted
}
