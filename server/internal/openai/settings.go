package openai

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"troupe"
	"troupe/messages"
)

// subagentTools are the built-in tools that multi_agent switches on.
var subagentTools = []string{"subagent", "send_message", "interrupt_agent", "list_agents", "report"}

// SettingsParams are what a request can say of an agent, saved or not.
type SettingsParams struct {
	Model        optional[string]           `json:"model"`
	Instructions optional[string]           `json:"instructions"`
	Tools        optional[[]jsontext.Value] `json:"tools"`
	MultiAgent   optional[multiAgent]       `json:"multi_agent"`
	Text         optional[textSettings]     `json:"text"`
	Reasoning    reasoning                  `json:"reasoning"`
	ServiceTier  string                     `json:"service_tier"`
	Compaction   struct {
		Async bool `json:"async"`
	} `json:"compaction"`
	Experimental struct {
		TimeAwareness bool `json:"time_awareness"`
	} `json:"experimental"`
}

type multiAgent struct {
	Enabled       bool `json:"enabled"`
	MaxConcurrent *int `json:"max_concurrent_subagents"`
}

type textSettings struct {
	Format struct {
		Type   string          `json:"type"`
		Schema json.RawMessage `json:"schema,omitzero"`
	} `json:"format"`
	Verbosity string `json:"verbosity"`
}

type reasoning struct {
	Effort  *string `json:"effort"`
	Summary string  `json:"summary"`
}

// check refuses each setting that asks for something other than what Troupe does.
func (p *SettingsParams) check() error {
	const perModel = "the operator sets that for each model in the host's config"
	format := p.Text.Value.Format
	if (format.Type == "json_schema") != (format.Schema != nil) {
		return messages.Invalid(`text.format must be {"type": "text"} or {"type": "json_schema", "schema"}`)
	}
	return cmp.Or(
		only("text.format", format.Type, "give a JSON Schema", "text", "json_schema"),
		only("text.verbosity", p.Text.Value.Verbosity, perModel, "medium"),
		never("reasoning.effort", p.Reasoning.Effort != nil, perModel),
		only("reasoning.summary", p.Reasoning.Summary, "reasoning is shown as the model gives it", "auto"),
		only("service_tier", p.ServiceTier, perModel, "auto", "default"),
		never("compaction.async", p.Compaction.Async, "a turn waits for its compaction"),
		never("experimental.time_awareness", p.Experimental.TimeAwareness, "put the time in the input"),
		never("multi_agent.max_concurrent_subagents", p.MultiAgent.Value.MaxConcurrent != nil, "the host's max_children bounds them"),
	)
}

// applyTo changes what the request gives, and leaves the rest of the definition as it is.
func (p *SettingsParams) applyTo(agent *messages.Agent) error {
	if err := p.check(); err != nil {
		return err
	}
	p.Model.applyTo(&agent.Model)
	p.Instructions.applyTo(&agent.System)
	if p.Text.Given {
		agent.OutputSchema = p.Text.Value.Format.Schema
	}
	delegates := hasSubagents(agent)
	if p.MultiAgent.Given {
		delegates = p.MultiAgent.Value.Enabled
	}
	if p.Tools.Given {
		if err := setTools(agent, p.Tools.Value); err != nil {
			return err
		}
	}
	switch {
	case delegates == hasSubagents(agent):
	case delegates:
		agent.AllowedTools = slices.Concat(agent.AllowedTools, subagentTools)
	default:
		agent.Subagents, agent.AllowedTools = nil, slices.DeleteFunc(slices.Clone(agent.AllowedTools), isSubagentTool)
		return never("multi_agent off for this agent", hasSubagents(agent), `it has all the host's tools by "*"; give its tools too`)
	}
	return nil
}

func isSubagentTool(name string) bool { return slices.Contains(subagentTools, name) }

func hasSubagents(agent *messages.Agent) bool {
	return len(agent.Subagents) > 0 || slices.Contains(agent.AllowedTools, subagentTools[0]) || slices.Contains(agent.AllowedTools, "*")
}

// Settings are what every object that describes an agent has.
type Settings struct {
	Model        string       `json:"model"`
	Instructions *string      `json:"instructions"`
	Tools        []any        `json:"tools"`
	MultiAgent   multiAgent   `json:"multi_agent"`
	Text         textSettings `json:"text"`
	Reasoning    reasoning    `json:"reasoning"`
	ServiceTier  string       `json:"service_tier"`
}

func settingsOf(tenant *troupe.Tenant, agent *messages.Agent) Settings {
	shown := Settings{
		Model: agent.Model, Instructions: orNull(agent.System), Tools: toolsOf(agent), MultiAgent: multiAgent{Enabled: hasSubagents(agent)},
		Text: textSettings{Verbosity: "medium"}, Reasoning: reasoning{Summary: "auto"}, ServiceTier: "auto",
	}
	if shown.Model == "" {
		_, shown.Model = tenant.Models()
	}
	shown.Text.Format.Type = "text"
	if agent.OutputSchema != nil {
		shown.Text.Format.Type, shown.Text.Format.Schema = "json_schema", agent.OutputSchema
	}
	return shown
}
