package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"troupe/examples/standin"
	"troupe/messages"
)

const (
	doubt    = "Both findings come from one source."
	toCritic = "Criticise: "
)

// cast stands in for the model of all three agents, and takes a moment as a model would.
func cast(history []messages.ModelMessage) []messages.Block {
	time.Sleep(rand.N(30 * time.Millisecond))
	switch asked := messages.TextOf(history[0].Content); {
	case asked == task:
		return lead(history)
	case strings.HasPrefix(asked, toCritic):
		return []messages.Block{messages.Text(doubt)}
	case len(history) == 1:
		return []messages.Block{standin.Call("search_news", asJSON(search{asked}))}
	default:
		return []messages.Block{messages.Text(asJSON(Finding{Topic: asked, Summary: messages.TextOf(history[2].Content)}))}
	}
}

func lead(history []messages.ModelMessage) []messages.Block {
	var (
		findings []Finding
		risk     string
	)
	for _, message := range history {
		// A child's answer follows a line that says whose it is.
		_, answer, _ := strings.Cut(messages.TextOf(message.Content), "\n\n")
		var finding Finding
		if json.Unmarshal([]byte(answer), &finding) == nil {
			findings = append(findings, finding)
		} else if answer == doubt {
			risk = answer
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int { return strings.Compare(a.Topic, b.Topic) })
	switch {
	case len(history) == 1:
		return []messages.Block{start("researcher", "shipping", true), start("researcher", "energy", true)}
	case len(findings) < len(news):
		return []messages.Block{messages.Text("I am waiting for the researchers.")}
	case risk == "":
		return []messages.Block{start("critic", toCritic+asJSON(findings), false)}
	default:
		return []messages.Block{messages.Text(asJSON(Briefing{Headline: "A good day in Aldmouth", Findings: findings, Risk: risk}))}
	}
}

func start(agent, prompt string, background bool) messages.Block {
	return standin.Call("subagent", fmt.Sprintf(`{"agent":%q,"description":%[1]q,"prompt":%s,"run_in_background":%t}`, agent, asJSON(prompt), background))
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
