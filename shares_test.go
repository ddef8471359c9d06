package troupe_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// shared is a host with grants. Its model answers a text that begins with "hold" only once open is closed.
type shared struct {
	*rig.Rig
	open chan struct{}
	// held counts the calls that are being held.
	held atomic.Int64
}

func share(t *testing.T, options troupe.Options, grants map[string]registry.Grant) *shared {
	s := &shared{open: make(chan struct{})}
	options.Setup = func(r *registry.Registry) error { r.SetGrants(grants); return nil }
	options.Models = []registry.Model{{ModelInfo: messages.ModelInfo{Name: "held"}, Provider: rig.ProviderFunc(
		func(ctx context.Context, request *messages.ModelRequest, _ func(messages.Delta)) (messages.ModelReply, error) {
			if strings.HasPrefix(messages.TextOf(request.Messages[len(request.Messages)-1].Content), "hold") {
				s.held.Add(1)
				defer s.held.Add(-1)
				select {
				case <-s.open:
				case <-ctx.Done():
					return messages.ModelReply{}, ctx.Err()
				}
			}
			return messages.ModelReply{Content: []messages.Block{messages.Text("ok")}}, nil
		})}}
	s.Rig = rig.New(t, nil, options)
	return s
}

func (s *shared) create(tenant string) string {
	s.T.Helper()
	created, err := s.As(tenant).Create(s.Ctx, messages.CreateRequest{})
	require.NoError(s.T, err)
	return created.ID
}

func (s *shared) prompt(tenant, id, text string) (messages.Accepted, error) {
	return s.As(tenant).Prompt(s.Ctx, id, messages.PromptRequest{Content: []messages.Part{rig.TextPart(text)}})
}

// hold starts so many turns, and returns their sessions.
func (s *shared) hold(tenant string, count int) (ids []string) {
	s.T.Helper()
	for range count {
		ids = append(ids, s.create(tenant))
		_, err := s.prompt(tenant, ids[len(ids)-1], "hold")
		require.NoError(s.T, err)
	}
	return ids
}

func (s *shared) until(done func() bool) {
	s.T.Helper()
	require.Eventually(s.T, done, time.Minute, time.Millisecond)
}

func (s *shared) live() int { return int(testutil.ToFloat64(s.Metrics().SessionsLive)) }

func (s *shared) requireServed(tenant string) {
	s.T.Helper()
	answer, err := s.As(tenant).Ask(s.Ctx, s.create(tenant), "hello")
	require.NoError(s.T, err)
	require.Equal(s.T, "ok", answer.Text)
}

// atOnce makes the calls together, and counts those that are not refused with code.
func atOnce(t *testing.T, count int, code messages.Code, call func(i int) error) (passed int) {
	errs := make([]error, count)
	var callers sync.WaitGroup
	for i := range errs {
		callers.Go(func() { errs[i] = call(i) })
	}
	callers.Wait()
	for _, err := range errs {
		if err == nil {
			passed++
		} else {
			assert.Equal(t, code, messages.CodeOf(err), err)
		}
	}
	return passed
}

func TestTurnsThatWaitForAPlaceLeaveMemoryAndHoldUpNoOtherTenant(t *testing.T) {
	s := share(t, troupe.Options{MaxModelCalls: 16}, nil)
	ids := s.hold("flood", 100)
	s.until(func() bool { return s.held.Load() == 15 && s.live() <= 15+16 })
	last, err := s.As("flood").Get(s.Ctx, ids[99])
	require.NoError(t, err)
	require.Equal(t, messages.Running, last.Status)
	require.Nil(t, last.Retry)
	s.requireServed("quiet")

	s.Restart()
	s.until(func() bool { return s.held.Load() == 15 })
	s.requireServed("quiet")
	close(s.open)
	for _, id := range ids {
		for event, err := range s.As("flood").Follow(s.Ctx, id, 0) {
			require.NoError(t, err)
			if end, ended := event.Data.(*messages.TurnEnded); ended {
				require.Equal(t, messages.EndCompleted, end.Reason)
				break
			}
		}
	}
}

func TestATenantWithFewLiveSessionsGetsPastAFullTable(t *testing.T) {
	s := share(t, troupe.Options{MaxLive: 8}, nil)
	s.hold("flood", 8)
	_, err := s.prompt("flood", s.create("flood"), "hold")
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))
	s.requireServed("quiet")
}

func TestMaxTurnsHoldsUnderARace(t *testing.T) {
	hold := []messages.Part{rig.TextPart("hold")}
	for name, begin := range map[string]func(s *shared, id string) error{
		"prompts": func(s *shared, id string) error { _, err := s.prompt("acme", id, "hold"); return err },
		"commands": func(s *shared, id string) error {
			_, err := s.As("acme").Command(s.Ctx, id, messages.CommandRequest{Line: "/plan hold"})
			return err
		},
		"children": func(s *shared, id string) error {
			_, err := s.As("acme").StartSubagent(s.Ctx, id, messages.SubagentRequest{Content: hold})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := share(t, troupe.Options{}, map[string]registry.Grant{"acme": {MaxTurns: 1}})
			ids := make([]string, 200)
			atOnce(t, len(ids), "", func(i int) error { ids[i] = s.create("acme"); return nil })
			require.Equal(t, 1, atOnce(t, len(ids), messages.TenantLimit, func(i int) error { return begin(s, ids[i]) }))

			idle := s.create("acme")
			for _, line := range []string{"/model", "/model held", "/goal", "/goal clear", "/plan", "/plan off"} {
				done, err := s.As("acme").Command(s.Ctx, idle, messages.CommandRequest{Line: line})
				require.NoError(t, err, line)
				require.Equal(t, messages.CommandSuccess, done.Kind, line)
			}
			_, err := s.As("acme").Command(s.Ctx, idle, messages.CommandRequest{Line: "/goal build it"})
			require.Equal(t, messages.TenantLimit, messages.CodeOf(err))
			close(s.open)
			s.until(func() bool { _, err := s.prompt("acme", idle, "hello"); return err == nil })
		})
	}
}

func TestTurnsThatWaitInTheStoreCountTowardsMaxTurns(t *testing.T) {
	s := share(t, troupe.Options{MaxModelCalls: 1}, map[string]registry.Grant{"acme": {MaxTurns: 10}})
	s.hold(messages.Operator, 1)
	s.until(func() bool { return s.held.Load() == 1 })
	ids := s.hold("acme", 10)
	for _, restart := range []func(){func() {}, s.Restart} {
		restart()
		for _, id := range ids {
			// A turn that was in memory at a restart counts again once it has been woken.
			_, err := s.As("acme").Update(s.Ctx, id, messages.UpdateRequest{Title: new("woken")})
			require.NoError(t, err)
		}
		s.until(func() bool { return s.live() < len(ids) })
		id := s.create("acme")
		_, err := s.prompt("acme", id, "hold")
		require.Equal(t, messages.TenantLimit, messages.CodeOf(err))

		require.NoError(t, s.As("acme").Delete(s.Ctx, ids[len(ids)-1]))
		s.until(func() bool { _, err := s.prompt("acme", id, "hold"); return err == nil })
		ids[len(ids)-1] = id
	}
}

func TestATurnThatSleepsBeforeARetryCountsTowardsMaxTurns(t *testing.T) {
	server := mock.New(t, mock.Options{})
	s := &shared{Rig: rig.New(t, server, troupe.Options{PassivateAfter: time.Millisecond})}
	s.Registry().SetGrants(map[string]registry.Grant{"acme": {MaxTurns: 1}})
	s.hold("acme", 1)
	server.Next().FailRetryAfter(429, 9*time.Minute)
	s.until(func() bool { return s.live() == 0 })
	_, err := s.prompt("acme", s.create("acme"), "hello")
	require.Equal(t, messages.TenantLimit, messages.CodeOf(err))
}

func TestMaxStorageBoundsForksAndMessagesUntilSessionsAreDeleted(t *testing.T) {
	const limit = 1 << 20
	s := share(t, troupe.Options{}, map[string]registry.Grant{"acme": {MaxStorage: limit}})
	acme, source := s.As("acme"), s.create("acme")
	first := messages.PromptRequest{RPCID: "first", Content: []messages.Part{rig.TextPart(strings.Repeat("x", 100_000))}}
	accepted, err := acme.Prompt(s.Ctx, source, first)
	require.NoError(t, err)
	_, err = acme.Await(s.Ctx, source, accepted)
	require.NoError(t, err)
	fork := func(int) error { _, err := acme.Fork(s.Ctx, source, messages.ForkRequest{}); return err }
	require.Positive(t, atOnce(t, 27, messages.TenantStorageFull, fork))
	require.Less(t, s.Store.Stored("acme"), int64(limit))

	for err == nil {
		var answer messages.Answer
		answer, err = acme.Ask(s.Ctx, source, strings.Repeat("y", 20_000))
		require.True(t, err != nil || answer.Text == "ok", "a message that was accepted is answered")
	}
	require.Equal(t, messages.TenantStorageFull, messages.CodeOf(err))
	_, err = acme.PutAgent(s.Ctx, messages.Agent{Name: "large", System: strings.Repeat("z", 50_000)})
	require.Equal(t, messages.TenantStorageFull, messages.CodeOf(err))
	s.requireServed("other")
	_, err = acme.Prompt(s.Ctx, source, first)
	require.NoError(t, err, "a repeat gets its first answer")
	_, err = acme.Cancel(s.Ctx, source, messages.CancelRequest{})
	require.NoError(t, err)
	require.NoError(t, acme.Delete(s.Ctx, source))
	s.requireServed("acme")
}

func TestAnAgentStopsWhenItsTenantIsOutOfStorage(t *testing.T) {
	server := mock.New(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		call.Text(strings.Repeat("x", 30_000))
		call.Tool("missing", fmt.Sprintf(`{"n":%d}`, len(call.Messages)))
	}})
	s := &shared{Rig: rig.New(t, server, troupe.Options{})}
	s.Registry().SetGrants(map[string]registry.Grant{"acme": {MaxStorage: 100_000}})
	answer, err := s.As("acme").Ask(s.Ctx, s.create("acme"), "go on for ever")
	require.NoError(t, err)
	require.Equal(t, messages.EndBudget, answer.Reason)
	require.Equal(t, 5, server.Count(), "four replies pass the limit, and the fifth call is decided with the fourth")
}

func TestRemovingATenantStopsItsToolsUntilItIsBack(t *testing.T) {
	server, started := mock.New(t, mock.Options{}), make(chan struct{})
	s := &shared{Rig: rig.New(t, server, troupe.Options{Tools: []registry.Tool{{
		ToolSpec: messages.ToolSpec{Name: "work"},
		Run: func(ctx context.Context, _ registry.ToolCall) (registry.ToolOutput, error) {
			close(started)
			<-ctx.Done()
			return registry.ToolOutput{}, ctx.Err()
		},
	}}})}
	grants := map[string]registry.Grant{"acme": {}}
	s.Registry().SetGrants(grants)
	id := s.create("acme")
	accepted, err := s.prompt("acme", id, "work twice")
	require.NoError(t, err)
	call := server.Next()
	call.Tool("work", "{}")
	call.Tool("work", "{}")
	call.Finish()
	<-started
	s.Registry().SetGrants(nil)
	answer, err := s.As("acme").Await(s.Ctx, id, accepted)
	require.NoError(t, err)
	require.Contains(t, answer.Error.Message, "removed")
	require.Equal(t, 1, server.Count())

	s.Registry().SetGrants(grants)
	_, err = s.As("acme").Retry(s.Ctx, id, messages.RetryRequest{})
	require.NoError(t, err)
	require.Len(t, server.Next().Results(), 2)
}

func TestPagesOfSessionsAreBoundedInBytes(t *testing.T) {
	s := share(t, troupe.Options{}, nil)
	ids := s.hold("acme", 3)
	for _, id := range ids {
		for range 2 {
			_, err := s.prompt("acme", id, strings.Repeat("x", 3<<20))
			require.NoError(t, err)
		}
	}
	first, err := s.As("acme").List(s.Ctx, messages.ListRequest{})
	require.NoError(t, err)
	require.Len(t, first.Sessions, 2)
	second, err := s.As("acme").List(s.Ctx, messages.ListRequest{Cursor: first.NextCursor})
	require.NoError(t, err)
	require.Len(t, second.Sessions, 1)
	require.Equal(t, ids[0], second.Sessions[0].ID)
	require.Len(t, second.Sessions[0].Inbox, 2)
	require.Empty(t, second.NextCursor)
}

func TestBusySessionsAreBoundedInBytes(t *testing.T) {
	s := share(t, troupe.Options{MaxLiveBytes: 4 << 20}, nil)
	large := strings.Repeat("word ", 1<<20/5)
	full, cold := s.hold("flood", 1)[0], s.create("flood")
	accepted := 0
	_, err := s.prompt("flood", full, large)
	for ; err == nil; accepted++ {
		require.Less(t, accepted, 5, "the inbox grows past the bound")
		_, err = s.prompt("flood", full, large)
	}
	require.GreaterOrEqual(t, accepted, 2)
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))
	require.ErrorContains(t, err, "max_live_bytes")
	_, err = s.prompt("flood", cold, "hello")
	require.ErrorContains(t, err, "max_live_bytes")
	s.requireServed("quiet")

	view, err := s.As("flood").Get(s.Ctx, full)
	require.NoError(t, err)
	require.Len(t, view.Inbox, accepted)
	_, err = s.As("flood").Cancel(s.Ctx, full, messages.CancelRequest{ClearInbox: true})
	// The memory comes free just after the cancel has been answered.
	for again := err == nil; again; again = messages.CodeOf(err) == messages.HostUnavailable {
		_, err = s.prompt("flood", cold, "hello")
	}
	require.NoError(t, err)
}

func TestIdleSessionsMakeRoomInBytes(t *testing.T) {
	s := share(t, troupe.Options{MaxLiveBytes: 1 << 20}, nil)
	for range 20 {
		_, err := s.As("acme").Ask(s.Ctx, s.create("acme"), strings.Repeat("word ", 20_000))
		require.NoError(t, err)
	}
	require.LessOrEqual(t, testutil.ToFloat64(s.Metrics().SessionsLive), 11.0)
}

func TestASessionLargerThanTheBoundInBytesGoesOn(t *testing.T) {
	s := share(t, troupe.Options{MaxLiveBytes: 64 << 10}, nil)
	id := s.create("acme")
	for range 3 {
		_, err := s.As("acme").Ask(s.Ctx, id, strings.Repeat("word ", 20_000))
		require.NoError(t, err)
		s.until(func() bool { return s.live() == 0 })
	}
}

// fill gives a busy session messages until the bound in bytes is reached, and returns their ids.
func (s *shared) fill(tenant, id string) (queued []string) {
	s.T.Helper()
	for {
		accepted, err := s.prompt(tenant, id, strings.Repeat("word ", 20_000))
		if err != nil {
			require.ErrorContains(s.T, err, "max_live_bytes")
			return queued
		}
		queued = append(queued, accepted.MessageID)
	}
}

func TestMessagesThatAreTakenBackFreeTheirBytes(t *testing.T) {
	s := share(t, troupe.Options{MaxLiveBytes: 1 << 20}, nil)
	id := s.hold("acme", 1)[0]
	for _, restarts := range []bool{false, true, false} {
		queued := s.fill("acme", id)
		require.GreaterOrEqual(t, len(queued), 8)
		if restarts {
			s.Restart()
		}
		for _, messageID := range queued {
			require.NoError(t, s.As("acme").Remove(s.Ctx, id, messageID))
		}
	}
}

func TestAFullBoundInBytesRefusesEditsAndNotRemovals(t *testing.T) {
	s := share(t, troupe.Options{MaxLiveBytes: 1 << 20}, nil)
	acme, text := s.As("acme"), "longer"
	cold := s.create("acme")
	timer, err := acme.SetTimer(s.Ctx, cold, messages.TimerRequest{Cron: "0 0 1 1 *", Content: []messages.Part{rig.TextPart(strings.Repeat("word ", 20_000))}})
	require.NoError(t, err)
	id := s.hold("acme", 1)[0]
	queued := s.fill("acme", id)

	_, err = acme.Edit(s.Ctx, id, queued[0], messages.EditRequest{Text: &text})
	require.ErrorContains(t, err, "max_live_bytes")
	_, err = acme.Update(s.Ctx, id, messages.UpdateRequest{System: &text})
	require.ErrorContains(t, err, "max_live_bytes")
	require.NoError(t, acme.RemoveTimer(s.Ctx, cold, timer.TimerID))
}
