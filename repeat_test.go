package troupe

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
)

func TestARepeatGetsTheSameAnswerAndDoesNothing(t *testing.T) {
	r := newRig(t, echoing(t), Options{})
	r.await(r.send(textPart("a first turn, to fork from")))
	content := func(text string) []messages.Part { return []messages.Part{textPart(text), imagePart(mock.PNG(1))} }
	routes := map[string]func(variant string) (any, error){
		"create": func(v string) (any, error) {
			return r.Create(r.ctx, messages.CreateRequest{RPCID: "x", Title: v, ExternalID: "e"})
		},
		"fork": func(v string) (any, error) {
			return r.Fork(r.ctx, r.id, messages.ForkRequest{RPCID: "x", Seq: uint64(len(v))})
		},
		"prompt": func(v string) (any, error) {
			return r.Prompt(r.ctx, r.id, messages.PromptRequest{RPCID: "x", Content: content(v)})
		},
		"cancel": func(v string) (any, error) {
			return r.Cancel(r.ctx, r.id, messages.CancelRequest{RPCID: "x", ClearInbox: v == "other"})
		},
		"command": func(v string) (any, error) {
			return r.Command(r.ctx, r.id, messages.CommandRequest{RPCID: "x", Line: "/model " + v})
		},
		"subagent": func(v string) (any, error) {
			return r.StartSubagent(r.ctx, r.id, messages.SubagentRequest{RPCID: "x", Content: content(v)})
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

	r.restart()
	for route, call := range routes {
		again, err := call("main")
		require.NoError(t, err, route)
		require.Equal(t, firstAnswers[route], again, route)
		_, err = call("other")
		require.Equal(t, messages.RequestConflict, messages.CodeOf(err), route)
	}

	page, err := r.List(r.ctx, messages.ListRequest{})
	require.NoError(t, err)
	require.Len(t, page.Sessions, 3)
	require.Equal(t, 1, r.view().Children)
	require.Len(t, logged[*messages.CommandRun](r, r.id), 1)
	withID := 0
	for _, added := range logged[*messages.InboxAdded](r, r.id) {
		if added.RPCID == "x" {
			withID++
		}
	}
	require.Equal(t, 1, withID)
}

func TestARefusedRequestMayBeRepeatedWithAnotherBody(t *testing.T) {
	r := newRig(t, echoing(t), Options{})
	_, err := r.Prompt(r.ctx, r.id, messages.PromptRequest{RPCID: "x", Content: []messages.Part{textPart(" ")}})
	require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
	_, err = r.Prompt(r.ctx, r.id, messages.PromptRequest{RPCID: "x", Content: []messages.Part{textPart("hi")}})
	require.NoError(t, err)
}

func TestAnInterruptedHandlerIsNotRunAgainByARepeat(t *testing.T) {
	started := make(chan struct{}, 2)
	r := newRig(t, echoing(t), Options{Commands: []registry.Command{heldCommand(started)}})
	request := messages.CommandRequest{RPCID: "x", Line: "/deploy"}
	refused, host := make(chan error), r.Host
	go func() {
		_, err := host.Command(r.ctx, r.id, request)
		refused <- err
	}()
	<-started
	r.restart()
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(<-refused))

	done, err := r.Command(r.ctx, r.id, request)
	require.NoError(t, err)
	require.Equal(t, messages.CommandError, done.Kind)
	require.Equal(t, done, *first[*messages.CommandDone](r))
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
func startHeld(t *testing.T, envelope messages.Envelope) (*rig, func() messages.Reply) {
	started := make(chan struct{}, 2)
	r := newRig(t, echoing(t), Options{Commands: []registry.Command{heldCommand(started)}})
	ctx, leave := context.WithCancel(r.ctx)
	reply := make(chan messages.Reply, 1)
	go func() { reply <- r.node.Router.Ask(ctx, messages.Key{Tenant: r.Name(), ID: r.id}, envelope) }()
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
	gone, leave := context.WithCancel(r.ctx)
	leave()
	require.NotNil(t, r.node.Router.Ask(gone, messages.Key{Tenant: r.Name(), ID: r.id}, deploy(2)).Refusal)
	require.Empty(t, logged[*messages.CommandDone](r, r.id), "the first try goes on")
	require.Nil(t, stop().Refusal)
}

// A node sends an envelope again when its connection breaks, perhaps before the session's node has noticed.
func TestAnEnvelopeThatArrivesTwiceLeavesNobodyWaiting(t *testing.T) {
	r, stop := startHeld(t, deploy(1))
	require.True(t, r.node.Router.Ask(r.ctx, messages.Key{Tenant: r.Name(), ID: r.id}, deploy(1)).Untaken)
	require.Nil(t, stop().Refusal)
	require.NotNil(t, r.node.Router.Ask(r.ctx, messages.Key{Tenant: r.Name(), ID: r.id}, deploy(1)).JSON)
}
