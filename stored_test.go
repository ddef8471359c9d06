package troupe_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/internal/store/storetest"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func headOf(r *rig.Rig, id string) store.Head {
	head, err := r.Store.Head(r.Ctx, messages.Key{Tenant: messages.Operator, ID: id})
	require.NoError(r.T, err)
	return head
}

func TestAReceiptHoldsNothingOfADeletedSession(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	create := messages.CreateRequest{RPCID: "x", Title: "a secret", Metadata: []byte(`{"secret":1}`)}
	source, err := r.Create(r.Ctx, create)
	require.NoError(t, err)
	_, err = r.Ask(r.Ctx, source.ID, "hello")
	require.NoError(t, err)
	again, err := r.Create(r.Ctx, create)
	require.NoError(t, err)
	require.Equal(t, source, again)

	fork := func() (messages.Session, error) { return r.Fork(r.Ctx, source.ID, messages.ForkRequest{RPCID: "x"}) }
	made, err := fork()
	require.NoError(t, err)
	_, err = r.Ask(r.Ctx, made.ID, "moving on")
	require.NoError(t, err)
	require.NoError(t, r.Delete(r.Ctx, source.ID))
	r.Restart()
	again, err = fork()
	require.NoError(t, err)
	require.Equal(t, made, again)
	_, err = r.Fork(r.Ctx, source.ID, messages.ForkRequest{RPCID: "another"})
	require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))

	require.NoError(t, r.Delete(r.Ctx, made.ID))
	_, err = fork()
	require.Equal(t, messages.RequestConflict, messages.CodeOf(err))
	_, err = r.Create(r.Ctx, create)
	require.Equal(t, messages.RequestConflict, messages.CodeOf(err))
	require.ErrorContains(t, err, "has been deleted")
	var backup bytes.Buffer
	require.NoError(t, r.Backup(r.Ctx, &backup, nil))
	require.NotContains(t, backup.String(), "secret")
}

func TestTheStoreKnowsActivityUsageAndBytes(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	later := r.NewSession()
	for _, text := range []string{strings.Repeat("long ", 4000), "short"} {
		r.Wait(r.Send(rig.TextPart(text), rig.ImagePart(mock.PNG(1))))
	}
	_, err := r.Command(r.Ctx, r.ID, messages.CommandRequest{Line: "/compact"})
	require.NoError(t, err)
	startChild(r, r.ID, rig.TextPart("look"))
	require.NotZero(t, rig.Logged[*messages.CompactionEnded](r, r.ID)[0].Usage)

	heads, _, err := r.Store.List(r.Ctx, store.Query{Tenant: messages.Operator, ByUpdate: true, Limit: 2})
	require.NoError(t, err)
	require.Equal(t, []string{r.ID, later}, []string{heads[0].Key.ID, heads[1].Key.ID})
	require.Equal(t, r.View().UpdatedAt, heads[0].UpdatedAt)

	want, before := *r.View().TreeUsage, r.Store.Stored(messages.Operator)
	fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.Greater(t, r.Store.Stored(messages.Operator), before+20_000)
	require.NoError(t, r.Delete(r.Ctx, r.ID))
	require.NoError(t, r.Delete(r.Ctx, fork.ID))
	require.Equal(t, headOf(r, later).Bytes, r.Store.Stored(messages.Operator))
	var sum messages.Usage
	for entry, err := range r.Store.Usage(r.Ctx, messages.Operator, store.DayOf(heads[0].CreatedAt), math.MaxUint32) {
		require.NoError(t, err)
		require.Equal(t, "main", entry.Model)
		sum = sum.Plus(messages.Usage{InputTokens: entry.Input, CachedTokens: entry.Cached, CacheWriteTokens: entry.CacheWrite, OutputTokens: entry.Output})
	}
	require.Equal(t, want, sum)
}

// callsEach is a model that makes so many calls of the tool "look", and then says "done".
func callsEach(calls int) registry.Model {
	var asked atomic.Bool
	model := rig.InstantModel(100_000_000)
	model.Provider = rig.ProviderFunc(func(context.Context, *messages.ModelRequest, func(messages.Delta)) (reply messages.ModelReply, _ error) {
		if asked.Swap(true) {
			return messages.ModelReply{Content: []messages.Block{messages.Text("done")}}, nil
		}
		for i := range calls {
			arguments := fmt.Sprintf(`{"at":%q}`, strings.Repeat("x", 500))
			reply.Content = append(reply.Content, messages.Block{Type: messages.BlockToolCall, CallID: fmt.Sprint(i), Name: "look", Arguments: arguments})
		}
		return reply, nil
	})
	return model
}

func withClientTool(t *testing.T, calls int) *rig.Rig {
	r := rig.New(t, nil, troupe.Options{Models: []registry.Model{callsEach(calls)}})
	created, err := r.Create(r.Ctx, messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "look", ReadOnly: true}}})
	require.NoError(t, err)
	r.ID = created.ID
	return r
}

func TestAnsweringManyCallsOneByOneWritesLinearly(t *testing.T) {
	const calls = 1000
	r := withClientTool(t, calls)
	var written atomic.Int64
	r.Store.OnAppend.Set(func(c store.Commit, done func(int64, error), next func(func(int64, error))) {
		written.Add(int64(c.Size()))
		next(done)
	})
	accepted := r.Send(rig.TextPart("go"))
	questions := r.Wait(accepted).Questions
	require.Len(t, questions, calls)
	for _, question := range questions {
		_, err := r.Answer(r.Ctx, r.ID, question.QuestionID, messages.AnswerRequest{Text: "seen"})
		require.NoError(t, err)
	}
	require.Equal(t, "done", r.Wait(accepted).Text)
	logged := headOf(r, r.ID).Bytes
	t.Logf("%d bytes were written for a log of %d", written.Load(), logged)
	require.Less(t, written.Load(), 5*logged)
}

func TestQuestionsThatAHeadLeavesOutAreStillShown(t *testing.T) {
	const calls = 20
	r := withClientTool(t, calls)
	child, err := r.StartSubagent(r.Ctx, r.ID, messages.SubagentRequest{Content: []messages.Part{rig.TextPart("go")}})
	require.NoError(t, err)
	root := r.ID
	r.ID = child.ID
	rig.First[*messages.QuestionAsked](r)
	r.Restart()
	require.NotContains(t, string(headOf(r, child.ID).Summary), "look")

	feed, err := r.Watch(r.Ctx)
	require.NoError(t, err)
	defer feed.Close()
	opening, err := feed.Next(r.Ctx)
	require.NoError(t, err)
	require.Len(t, opening[0].Data.Questions, calls)
	for _, r.ID = range []string{root, child.ID} {
		require.Len(t, r.View().Questions, calls)
	}
	report, err := r.Verify(r.Ctx)
	require.NoError(t, err)
	require.Empty(t, report.Findings)
}

func TestACallerCanLeaveWhileTheStoreHangs(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	for _, stage := range []string{"loading the session", "looking up the rpcId"} {
		reading := make(chan struct{}, 2)
		r.Store.OnRead.Set(func(ctx context.Context) error {
			reading <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		})
		prompt := func(ctx context.Context) error {
			_, err := r.Prompt(ctx, r.ID, messages.PromptRequest{RPCID: stage, Content: []messages.Part{rig.TextPart("withdrawn")}})
			return err
		}
		first, leave := context.WithCancel(r.Ctx)
		left := make(chan error)
		go func() { left <- prompt(first) }()
		<-reading
		// This one waits in the mailbox behind the first.
		second, stop := context.WithTimeout(r.Ctx, 20*time.Millisecond)
		require.ErrorIs(t, prompt(second), context.DeadlineExceeded, stage)
		stop()
		leave()
		require.ErrorIs(t, <-left, context.Canceled, stage)
		r.Store.OnRead.Clear()
		r.Wait(r.Send(rig.TextPart("kept")))
	}
	require.Equal(t, []string{"kept", "kept"}, userTexts(r, r.ID))
}

func TestLastingFailuresAreNamed(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	r.Store.OnAppend.Set(func(_ store.Commit, done func(int64, error), _ func(func(int64, error))) {
		done(0, fmt.Errorf("%w: permission denied", store.ErrBroken))
	})
	for range 3 {
		_, err := r.Ask(r.Ctx, r.ID, "hello")
		require.Equal(t, messages.HostInternal, messages.CodeOf(err))
		require.ErrorContains(t, err, "trying again will not help")
	}
	r.Store.OnAppend.Clear()

	head := headOf(r, r.NewSession())
	newer := messages.Record{Seq: head.Seq + 1, Type: "weather/changed", JSON: []byte(`{"type":"weather/changed","data":{}}`)}
	_, err := storetest.Append(r.Store, store.Commit{Key: head.Key, After: head.Seq, Events: []messages.Record{newer}, Summary: head.Summary})
	require.NoError(t, err)
	_, err = r.Ask(r.Ctx, head.Key.ID, "hello")
	require.Equal(t, messages.HostInternal, messages.CodeOf(err))
	require.ErrorContains(t, err, `a newer version of Troupe wrote this session (event 2 has the unknown type "weather/changed")`)
	require.NoError(t, r.Delete(r.Ctx, head.Key.ID))
}
