package tests

import (
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// BenchmarkOpenAITurn compares the host's CPU for a streamed turn through the SDK's helpers with
// that for one through the native API. Turn 1 includes making the session. Each iteration is a round of both.
func BenchmarkOpenAITurn(b *testing.B) {
	const callers, turnsPerRound, lateTurn = 8, 20, 300
	model := mock.New(b, mock.Options{Handler: mock.Chunks(32), Forget: true})
	h := harness.Start(b, `default_model = "main"`, model.TOML("main", mock.OpenAI))
	host, err := process.NewProcess(int32(h.PID()))
	require.NoError(b, err)
	ctx := b.Context()
	sdk := agentsSDK(h.URL, &http.Client{Transport: h.HTTP.Transport})
	params := sessionParams(b, "hello")
	tool := params.Agent.Tools[0].OfParamFunction
	schema, err := messages.Marshal(tool.Parameters)
	require.NoError(b, err)
	create := func() (messages.Session, error) {
		return h.Create(ctx, messages.CreateRequest{Definition: &messages.Agent{
			Model: "main", Tools: []messages.ToolSpec{{Name: tool.Name, Description: tool.Description, InputSchema: schema}},
		}})
	}
	prompt := func() messages.PromptRequest {
		return messages.PromptRequest{RPCID: rand.Text(), Content: texts("hello")}
	}
	nativeTurn := func(session *messages.Session) error {
		stream, err := h.Subscribe(ctx, session.ID, session.Seq)
		if err != nil {
			return err
		}
		defer stream.Close()
		if _, err := h.Prompt(ctx, session.ID, prompt()); err != nil {
			return err
		}
		for event, err := range stream.All() {
			if _, ended := event.Data.(*messages.RunEnded); ended || err != nil {
				session.Seq = event.Seq
				return err
			}
		}
		return nil
	}
	// cpu returns the seconds that the host spends while each caller takes some turns.
	cpu := func(b *testing.B, turns int, turn func(caller int) error) float64 {
		before, err := host.Times()
		require.NoError(b, err)
		var group errgroup.Group
		for caller := range callers {
			group.Go(func() (err error) {
				for i := 0; i < turns && err == nil; i++ {
					err = turn(caller)
				}
				return err
			})
		}
		require.NoError(b, group.Wait())
		after, err := host.Times()
		require.NoError(b, err)
		return after.User + after.System - before.User - before.System
	}
	compare := func(b *testing.B, prepare func(), native, translated func(caller int) error) {
		var nativeCPU, translatedCPU, turns float64
		for round := 0; b.Loop(); round++ {
			prepare()
			// Each takes its turn at going first, since what the store does in the background falls on whichever runs.
			sides := []func(){
				func() { nativeCPU += cpu(b, turnsPerRound/2, native) },
				func() { translatedCPU += cpu(b, turnsPerRound/2, translated) },
			}
			for _, side := range []int{0, 1, 1, 0} {
				sides[(side+round)%2]()
			}
			turns += callers * turnsPerRound
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(1000*nativeCPU/turns, "native-ms/turn")
		b.ReportMetric(1000*translatedCPU/turns, "openai-ms/turn")
		b.ReportMetric(translatedCPU/nativeCPU, "ratio")
	}

	b.Run("turn=1", func(b *testing.B) {
		compare(b, func() {}, func(int) error {
			session, err := create()
			if err != nil {
				return err
			}
			return nativeTurn(&session)
		}, func(int) error {
			_, err := openai.BetaAgentSessionFinalResult(sdk.Sessions.NewStreaming(ctx, params))
			return err
		})
	})
	b.Run("turn=300", func(b *testing.B) {
		// Each round takes its turns in new forks of one long session.
		long, err := create()
		require.NoError(b, err)
		for range lateTurn - turnsPerRound/2 {
			require.NoError(b, nativeTurn(&long))
		}
		var forks [2 * callers]messages.Session
		compare(b, func() {
			for i := range forks {
				forks[i], err = h.Fork(ctx, long.ID, messages.ForkRequest{})
				require.NoError(b, err)
				require.NoError(b, nativeTurn(&forks[i]))
			}
		}, func(caller int) error { return nativeTurn(&forks[caller]) }, func(caller int) error {
			_, err := sdk.Sessions.Stream(ctx, forks[callers+caller].ID, openai.AgentSessionStreamParams{Input: "hello"}).FinalResult()
			return err
		})
	})
}
