package troupe_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// priced returns a host on which each call of the model "priced" costs the tenant acme $0.00013.
func priced(t *testing.T) (*rig.Rig, *troupe.Tenant) {
	model := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
		call.Usage(messages.Usage{InputTokens: 100, OutputTokens: 10})
		call.Text("ok")
	}}).Model("priced", mock.OpenAI)
	model.Price = &messages.Price{Input: 1, Output: 3}
	r := rig.New(t, nil, troupe.Options{Models: []registry.Model{model}, Agents: []messages.Agent{{Name: "support"}}})
	r.Registry().SetGrants(map[string]registry.Grant{"acme": {Agents: []string{"support"}, DailyUSD: 10, UserDailyUSD: 1}})
	return r, r.As("acme")
}

func TestATurnWithAUserAnAgentAndLimitsIsTwoCommits(t *testing.T) {
	r, acme := priced(t)
	view, err := acme.Create(r.Ctx, messages.CreateRequest{User: "ann", Agent: "support"})
	require.NoError(t, err)
	var commits, charged atomic.Int64
	r.Store.OnAppend.Set(func(c store.Commit, done func(int64, error), next func(func(int64, error))) {
		commits.Add(1)
		for _, usage := range c.Usage {
			charged.Add(usage.Cost)
		}
		next(done)
	})
	_, err = acme.Ask(r.Ctx, view.ID, "hello")
	require.NoError(t, err)
	require.EqualValues(t, 2, commits.Load())
	require.EqualValues(t, 130_000, charged.Load(), "the ledger needs no write of its own")
	report, err := acme.Usage(r.Ctx, messages.UsageRequest{GroupBy: []messages.UsageKey{messages.ByUser, messages.ByAgent}})
	require.NoError(t, err)
	amounts := messages.UsageAmounts{InputTokens: 100, OutputTokens: 10, CostUSD: 0.00013}
	require.Equal(t, messages.UsageReport{
		Rows: []messages.UsageRow{{User: new("ann"), Agent: new("support"), UsageAmounts: amounts}}, Total: amounts, DailyUSD: 10, UserDailyUSD: 1,
	}, report)
}

func TestAReplyWhoseCommitIsRefusedStillCounts(t *testing.T) {
	r, acme := priced(t)
	view, err := acme.Create(r.Ctx, messages.CreateRequest{User: "ann"})
	require.NoError(t, err)
	r.Store.OnAppend.Set(func(c store.Commit, done func(int64, error), next func(func(int64, error))) {
		if len(c.Usage) == 0 {
			next(done)
			return
		}
		r.Store.OnAppend.Clear()
		done(0, store.ErrFull)
	})
	answer, err := acme.Ask(r.Ctx, view.ID, "hello")
	require.NoError(t, err)
	require.EqualValues(t, 10, answer.Usage.OutputTokens)
	r.Restart()
	report, err := r.As("acme").Usage(r.Ctx, messages.UsageRequest{User: "ann"})
	require.NoError(t, err)
	require.Equal(t, messages.UsageAmounts{InputTokens: 200, OutputTokens: 20, CostUSD: 0.00026}, report.Total)
}

func TestAnAnswerIsNotRewoundForOneThatTheLimitForbids(t *testing.T) {
	r, acme := priced(t)
	view, err := acme.Create(r.Ctx, messages.CreateRequest{User: "ann"})
	require.NoError(t, err)
	answer, err := acme.Ask(r.Ctx, view.ID, "hello")
	require.NoError(t, err)
	r.Registry().SetGrants(map[string]registry.Grant{"acme": {UserDailyUSD: 0.0001}})
	_, err = acme.Rewind(r.Ctx, view.ID, messages.RewindRequest{MessageID: answer.MessageID, Resend: true})
	require.Equal(t, messages.DailyLimitReached, messages.ReasonOf(err))
	_, err = acme.Rewind(r.Ctx, view.ID, messages.RewindRequest{MessageID: answer.MessageID})
	require.NoError(t, err)
}

func TestADailyLimitCallsNoModelThatHasNoPrice(t *testing.T) {
	grants := map[string]registry.Grant{"acme": {DailyUSD: 1}}
	_, err := troupe.Open(troupe.Options{Dir: t.TempDir(), Models: []registry.Model{rig.InstantModel(0)}, Setup: func(r *registry.Registry) error {
		r.SetGrants(grants)
		return nil
	}})
	require.ErrorContains(t, err, "has no price")

	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	r.Registry().SetGrants(grants)
	view, err := r.As("acme").Create(r.Ctx, messages.CreateRequest{})
	require.NoError(t, err)
	answer, err := r.As("acme").Ask(r.Ctx, view.ID, "hello")
	require.NoError(t, err)
	require.ErrorContains(t, answer.Error, "has no price")
}
