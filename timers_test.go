package troupe_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func TestRetentionSparesASessionUntilItsTimerIsGone(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	timer, err := r.SetTimer(r.Ctx, r.ID, messages.TimerRequest{At: time.Now().Add(time.Hour), Content: []messages.Part{rig.TextPart("later")}})
	require.NoError(t, err)
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now().Add(time.Minute)))
	require.Equal(t, []messages.Timer{timer}, r.View().Timers)

	require.NoError(t, r.RemoveTimer(r.Ctx, r.ID, timer.TimerID))
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now().Add(time.Minute)))
	_, err = r.Get(r.Ctx, r.ID)
	require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
}

func TestAProgramKeepsItsOwnSetTimerTool(t *testing.T) {
	server := mock.New(t, mock.Options{})
	own := registry.Tool{ToolSpec: messages.ToolSpec{Name: "set_timer"}, Run: func(context.Context, registry.ToolCall) (registry.ToolOutput, error) {
		return registry.ToolOutput{}, nil
	}}
	r := rig.New(t, server, troupe.Options{Tools: []registry.Tool{own}})
	_, err := r.Update(r.Ctx, r.ID, messages.UpdateRequest{AllowedTools: &[]string{"set_timer"}})
	require.NoError(t, err)
	r.Send(rig.TextPart("boil an egg"))
	call := server.Next()
	require.Len(t, call.Tools, 1)
	call.Tool("set_timer", `{"minutes":7}`)
	call.Finish()
	require.False(t, rig.First[*messages.ToolResult](r).IsError)
	server.Next().Reply("done")
}
