package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
	"troupe/server/internal/gate"
)

const (
	// hostLabel is the server label of the host's tools that come from no MCP server.
	hostLabel = "troupe"
	// serverScheme starts the URL that names one of the MCP servers in the host's config.
	serverScheme = "troupe://"
)

// timerTools are the built-in tools that the tool "automations" stands for.
var timerTools = []string{"set_timer", "cancel_timer"}

type functionTool struct {
	Type         string          `json:"type"`
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	Parameters   json.RawMessage `json:"parameters"`
	DeferLoading bool            `json:"defer_loading"`
	Async        bool            `json:"async"`
}

type mcpTool struct {
	Type        string `json:"type"`
	ServerLabel string `json:"server_label"`
	// AllowedTools is nil for all of the server's tools.
	AllowedTools     *[]string      `json:"allowed_tools"`
	Transport        jsontext.Value `json:"transport"`
	ConnectionOrigin string         `json:"connection_origin"`
	CredentialID     *string        `json:"credential_id"`
	RequestMetadata  map[string]any `json:"request_metadata"`
	Required         bool           `json:"required"`
}

type httpTransport struct {
	Type          string            `json:"type"`
	ServerURL     string            `json:"server_url"`
	Headers       map[string]string `json:"headers"`
	Authorization string            `json:"authorization,omitzero"`
}

// setTools replaces all of an agent's tools.
func setTools(agent *messages.Agent, tools []jsontext.Value) error {
	agent.Tools, agent.AllowedTools = nil, nil
	for i, raw := range tools {
		var err error
		switch name, kind := fmt.Sprintf("tools[%d]", i), typeOf(raw); kind {
		case "function":
			err = addFunction(agent, name, raw)
		case "mcp":
			err = addServer(agent, name, raw)
		case "automations":
			agent.AllowedTools, err = append(agent.AllowedTools, timerTools...), gate.DecodeField(name, raw, new(typed))
		default:
			err = unsupported(fmt.Sprintf("the tool %.40q in %s", kind, name), `a tool's type must be "function", "mcp" or "automations"`)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addFunction(agent *messages.Agent, name string, raw jsontext.Value) error {
	var tool functionTool
	if err := gate.DecodeField(name, raw, &tool); err != nil {
		return err
	}
	agent.Tools = append(agent.Tools, messages.ToolSpec{Name: tool.Name, Description: tool.Description, InputSchema: tool.Parameters})
	return cmp.Or(never(name+".async", tool.Async, "a turn waits for each result"),
		never(name+".defer_loading", tool.DeferLoading, "the model is offered all of its tools"))
}

// addServer takes only a server of the host's config. A caller's own URL would let any tenant reach into the host's network.
func addServer(agent *messages.Agent, name string, raw jsontext.Value) error {
	var (
		tool      mcpTool
		transport httpTransport
	)
	if err := gate.DecodeField(name, raw, &tool); err != nil {
		return err
	}
	url := serverScheme + tool.ServerLabel
	if typeOf(tool.Transport) == "http" {
		if err := gate.DecodeField(name+".transport", tool.Transport, &transport); err != nil {
			return err
		}
	}
	const hasSecrets = "the operator keeps an MCP server's credentials and headers in the host's config"
	err := cmp.Or(
		never("the transport of "+name, transport.ServerURL != url,
			fmt.Sprintf(`the host calls only the MCP servers in its config; name one with {"type": "http", "server_url": %.80q}`, url)),
		never(name+".transport.headers", len(transport.Headers) > 0, hasSecrets),
		never(name+".transport.authorization", transport.Authorization != "", hasSecrets),
		never(name+".credential_id", tool.CredentialID != nil, hasSecrets),
		never(name+".request_metadata", len(tool.RequestMetadata) > 0, "the server gets the session's metadata with each call"),
		never(name+".required", tool.Required, "a turn goes ahead while a server is down"),
		only(name+".connection_origin", tool.ConnectionOrigin, lacks["environments"], "service"),
	)
	for _, allowed := range *cmp.Or(tool.AllowedTools, &[]string{"*"}) {
		if tool.ServerLabel != hostLabel {
			allowed = tool.ServerLabel + "__" + allowed
		}
		agent.AllowedTools = append(agent.AllowedTools, allowed)
	}
	return err
}

// splitToolName returns the server label of one of the host's tools, and its name on that server.
func splitToolName(name string) (label, tool string) {
	if label, tool, found := strings.Cut(name, "__"); found {
		return label, tool
	}
	return hostLabel, name
}

// toolsOf is the reverse of [setTools].
func toolsOf(agent *messages.Agent) (tools []any) {
	for _, tool := range agent.Tools {
		tools = append(tools, functionTool{Type: "function", Name: tool.Name, Description: tool.Description, Parameters: tool.InputSchema})
	}
	var labels []string
	allowed := map[string][]string{}
	for _, name := range agent.AllowedTools {
		switch label, tool := splitToolName(name); {
		case name == timerTools[0]:
			tools = append(tools, typed{"automations"})
		case isSubagentTool(name), slices.Contains(timerTools, name):
		default:
			if allowed[label] == nil {
				labels = append(labels, label)
			}
			allowed[label] = append(allowed[label], tool)
		}
	}
	for _, label := range labels {
		tool := mcpTool{Type: "mcp", ServerLabel: label, ConnectionOrigin: "service"}
		tool.Transport, _ = messages.Marshal(httpTransport{Type: "http", ServerURL: serverScheme + label})
		if !slices.Contains(allowed[label], "*") {
			tool.AllowedTools = new(allowed[label])
		}
		tools = append(tools, tool)
	}
	return tools
}
