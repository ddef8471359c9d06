package main

import (
	"context"
	"errors"
	"strings"

	"troupe/messages"
	"troupe/registry"
)

// Briefing is the lead's result.
type Briefing struct {
	Headline string    `json:"headline"`
	Findings []Finding `json:"findings"`
	Risk     string    `json:"risk" jsonschema:"The critic's main doubt"`
}

// Finding is a researcher's result.
type Finding struct {
	Topic   string `json:"topic"`
	Summary string `json:"summary" jsonschema:"One sentence"`
}

func agents() ([]messages.Agent, error) {
	briefing, briefingErr := messages.SchemaFor[Briefing]()
	finding, findingErr := messages.SchemaFor[Finding]()
	return []messages.Agent{{
		Name: "lead",
		System: "You write a daily briefing. Start one researcher for each topic, all at once. " +
			"When they have all answered, give their findings to the critic. Then write the briefing.",
		Subagents:    []string{"researcher", "critic"},
		OutputSchema: briefing,
	}, {
		Name:         "researcher",
		Description:  "Finds today's news on one topic.",
		System:       "Search the news on your topic, and sum it up.",
		AllowedTools: []string{"search_news"},
		OutputSchema: finding,
		MaxSteps:     8,
	}, {
		Name:        "critic",
		Description: "Names the weakest point of some findings.",
		System:      "Say in one sentence what is most likely to be wrong in the findings that you are given.",
	}}, errors.Join(briefingErr, findingErr)
}

var news = map[string]string{
	"shipping": "The port of Aldmouth reopened after a storm of two days.",
	"energy":   "The wind farm off Aldmouth ran at full output for the first time.",
}

type search struct {
	Topic string `json:"topic"`
}

func searchTool() (registry.Tool, error) {
	tool, err := registry.NewTool("search_news", "Today's news on a topic.", func(_ context.Context, _ registry.ToolCall, in search) (string, error) {
		if item, found := news[strings.ToLower(in.Topic)]; found {
			return item, nil
		}
		return "", errors.New("there is news only on shipping and on energy")
	})
	// A read-only call that a crash cuts off is simply made again.
	tool.ReadOnly = true
	return tool, err
}
