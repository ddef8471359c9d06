package troupe_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/troupetest"
)

func TestADefinitionIsTheSessionsOwnAndFollowsItsUpdates(t *testing.T) {
	ctx, script := t.Context(), troupetest.Replies(messages.Text("Done."))
	host := troupetest.Open(t, troupe.Options{Models: []registry.Model{script.Model()}, Agents: []messages.Agent{{Name: "support", System: "Stored."}}})
	_, err := host.Create(ctx, messages.CreateRequest{Agent: "support", Definition: &messages.Agent{}})
	require.ErrorContains(t, err, "not both")
	_, err = host.Create(ctx, messages.CreateRequest{Definition: &messages.Agent{AllowedTools: []string{"missing"}}})
	require.ErrorContains(t, err, "matches no tool")

	session, err := host.Create(ctx, messages.CreateRequest{Definition: &messages.Agent{Name: "support", Version: 7, System: "Inline."}, System: "Added."})
	require.NoError(t, err)
	require.Equal(t, &messages.AgentID{Name: "support"}, session.Agent)
	_, err = host.Ask(ctx, session.ID, "Go.")
	require.NoError(t, err)
	for _, step := range []struct {
		update messages.UpdateRequest
		system string
		events int
	}{
		{messages.UpdateRequest{Title: new("Title")}, "Inline.\n\nAdded.", 1},
		{messages.UpdateRequest{System: new("Changed.")}, "Inline.\n\nChanged.", 2},
		{messages.UpdateRequest{Definition: &messages.Agent{System: "Replaced."}}, "Replaced.\n\nChanged.", 3},
		{messages.UpdateRequest{System: new("")}, "Replaced.", 3},
	} {
		_, err := host.Update(ctx, session.ID, step.update)
		require.NoError(t, err)
		outline, err := host.Outline(ctx, session.ID)
		require.NoError(t, err)
		require.Len(t, outline.SettingsSeqs, step.events)
		agent, err := host.Definition(ctx, &outline)
		require.NoError(t, err)
		require.Equal(t, step.system, agent.System)
	}
}

func TestAnAgentThatIsPutAgainAfterItsDeletionIsNew(t *testing.T) {
	ctx := t.Context()
	host := troupetest.Open(t, troupe.Options{Models: []registry.Model{troupetest.Replies().Model()}})
	put := func(system string) messages.DatedAgent {
		_, err := host.PutAgent(ctx, messages.Agent{Name: "editor", System: system})
		require.NoError(t, err)
		dated, err := host.DatedAgent(ctx, "editor")
		require.NoError(t, err)
		return dated
	}
	first := put("a")
	require.Equal(t, first.CreatedAt, put("b").CreatedAt)
	require.NoError(t, host.DeleteAgent(ctx, "editor"))
	again := put("c")
	require.Equal(t, again.UpdatedAt, again.CreatedAt)
	require.Equal(t, again.CreatedAt, put("d").CreatedAt)
}
