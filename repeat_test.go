package troupe_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func TestARepeatGetsTheSameAnswerAndDoesNothing(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	r.Wait(r.Send(rig.TextPart("a first turn, to fork from")))
	content := func(text string) []messages.Part {
		return []messages.Part{rig.TextPart(text), rig.ImagePart(mock.PNG(1))}
	}
	routes := map[string]func(variant string) (any, error){
		"create": func(v string) (any, error) {
			return r.Create(r.Ctx, messages.CreateRequest{RPCID: "x", Title: v, ExternalID: "e"})
		},
		"fork": func(v string) (any, error) {
			return r.Fork(r.Ctx, r.ID, messages.ForkRequest{RPCID: "x", Seq: uint64(len(v))})
		},
		"prompt": func(v string) (any, error) {
			return r.Prompt(r.Ctx, r.ID, messages.PromptRequest{RPCID: "x", Content: content(v)})
		},
		"cancel": func(v string) (any, error) {
			return r.Cancel(r.Ctx, r.ID, messages.CancelRequest{RPCID: "x", ClearInbox: v == "other"})
		},
		"command": func(v string) (any, error) {
			return r.Command(r.Ctx, r.ID, messages.CommandRequest{RPCID: "x", Line: "/model " + v})
		},
		"subagent": func(v string) (any, error) {
			return r.StartSubagent(r.Ctx, r.ID, messages.SubagentRequest{RPCID: "x", Content: content(v)})
		},
	}
	firstAnswers := map[string]any{}
	for route, call := range routes {
		answers := make([]any, 8)
		var wg sync.WaitGroup
		for i := range answers {
			wg.Go(func() {
				var err error
				answers[i], err = call("main")
				assert.NoError(t, err, route)
			})
		}
		wg.Wait()
		for _, answer := range answers {
			require.Equal(t, answers[0], answer, route)
		}
		firstAnswers[route] = answers[0]
	}

	r.Restart()
	for route, call := range routes {
		again, err := call("main")
		require.NoError(t, err, route)
		require.Equal(t, firstAnswers[route], again, route)
		_, err = call("other")
		require.Equal(t, messages.RequestConflict, messages.CodeOf(err), route)
	}

	page, err := r.List(r.Ctx, messages.ListRequest{})
	require.NoError(t, err)
	require.Len(t, page.Sessions, 3)
	require.Equal(t, 1, r.View().Children)
	require.Len(t, rig.Logged[*messages.CommandRun](r, r.ID), 1)
	withID := 0
	for _, added := range rig.Logged[*messages.InboxAdded](r, r.ID) {
		if added.RPCID == "x" {
			withID++
		}
	}
	require.Equal(t, 1, withID)
}

func TestARefusedRequestMayBeRepeatedWithAnotherBody(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	_, err := r.Prompt(r.Ctx, r.ID, messages.PromptRequest{RPCID: "x", Content: []messages.Part{rig.TextPart(" ")}})
	require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
	_, err = r.Prompt(r.Ctx, r.ID, messages.PromptRequest{RPCID: "x", Content: []messages.Part{rig.TextPart("hi")}})
	require.NoError(t, err)
}

func TestAnInterruptedHandlerIsNotRunAgainByARepeat(t *testing.T) {
	started := make(chan struct{}, 2)
	r := rig.New(t, rig.Echoing(t), troupe.Options{Commands: []registry.Command{heldCommand(started)}})
	request := messages.CommandRequest{RPCID: "x", Line: "/deploy"}
	refused, host := make(chan error), r.Host
	go func() {
		_, err := host.Command(r.Ctx, r.ID, request)
		refused <- err
	}()
	<-started
	r.Restart()
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(<-refused))

	done, err := r.Command(r.Ctx, r.ID, request)
	require.NoError(t, err)
	require.Equal(t, messages.CommandError, done.Kind)
	require.Equal(t, done, *rig.First[*messages.CommandDone](r))
	require.Empty(t, started)
}

// heldCommand runs until its caller goes away, and says each time that it starts.
func heldCommand(started chan<- struct{}) registry.Command {
	return registry.Command{
		CommandInfo: messages.CommandInfo{Name: "deploy"},
		Run: func(ctx context.Context, _ registry.CommandCall) (registry.CommandOutput, error) {
			started <- struct{}{}
			<-ctx.Done()
			return registry.CommandOutput{}, ctx.Err()
		},
	}
}

// startHeld returns once the envelope's command runs. The function stops it, and returns its reply.
func startHeld(t *testing.T, envelope messages.Envelope) (*rig.Rig, func() messages.Reply) {
	started := make(chan struct{}, 2)
	r := rig.New(t, rig.Echoing(t), troupe.Options{Commands: []registry.Command{heldCommand(started)}})
	ctx, leave := context.WithCancel(r.Ctx)
	reply := make(chan messages.Reply, 1)
	go func() {
		reply <- troupe.TreeOf(r.Host).Node.Router.Ask(ctx, messages.Key{Tenant: r.Name(), ID: r.ID}, envelope)
	}()
	<-started
	return r, func() messages.Reply {
		leave()
		return <-reply
	}
}

func deploy(ticket messages.Ticket) messages.Envelope {
	return messages.Envelope{Ticket: ticket, RPC: &messages.RPC{Route: "command", ID: "x"}, Request: &messages.RunCommand{Name: "deploy"}}
}

func TestARepeatStopsWaitingWhenItsCallerGoesAway(t *testing.T) {
	r, stop := startHeld(t, deploy(1))
	gone, leave := context.WithCancel(r.Ctx)
	leave()
	require.NotNil(t, troupe.TreeOf(r.Host).Node.Router.Ask(gone, messages.Key{Tenant: r.Name(), ID: r.ID}, deploy(2)).Refusal)
	require.Empty(t, rig.Logged[*messages.CommandDone](r, r.ID), "the first try goes on")
	require.Nil(t, stop().Refusal)
}

// A node sends an envelope again when its connection breaks, perhaps before the session's node has noticed.
func TestAnEnvelopeThatArrivesTwiceLeavesNobodyWaiting(t *testing.T) {
	r, stop := startHeld(t, deploy(1))
	require.True(t, troupe.TreeOf(r.Host).Node.Router.Ask(r.Ctx, messages.Key{Tenant: r.Name(), ID: r.ID}, deploy(1)).Untaken)
	require.Nil(t, stop().Refusal)
	require.NotNil(t, troupe.TreeOf(r.Host).Node.Router.Ask(r.Ctx, messages.Key{Tenant: r.Name(), ID: r.ID}, deploy(1)).JSON)
}
