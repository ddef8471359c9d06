package actors_test

import (
	"bytes"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

type (
	committed = func(int64, error)
	commit    = func(committed)
)

func TestNothingLeavesBeforeItsCommit(t *testing.T) {
	server := rig.Echoing(t)
	r := rig.New(t, server, troupe.Options{})
	subscription, err := r.Subscribe(r.Ctx, r.ID, r.View().Seq)
	require.NoError(t, err)
	defer subscription.Close()

	held := make(chan func(), 1)
	r.Store.OnAppend.Set(func(_ store.Commit, done committed, next commit) {
		r.Store.OnAppend.Clear()
		held <- func() { next(done) }
	})
	acknowledged := make(chan messages.Accepted, 1)
	go func() {
		accepted, _ := r.Prompt(r.Ctx, r.ID, messages.PromptRequest{Content: []messages.Part{rig.TextPart("hi")}})
		acknowledged <- accepted
	}()
	release := <-held

	// Another session gets through a whole turn meanwhile.
	_, err = r.Ask(r.Ctx, r.NewSession(), "other")
	require.NoError(t, err)
	require.Empty(t, acknowledged)
	require.Equal(t, 1, server.Count())
	ended, cancel := context.WithCancel(r.Ctx)
	cancel()
	_, err = subscription.Next(ended)
	require.ErrorIs(t, err, context.Canceled)

	release()
	require.Equal(t, "re: hi", r.Wait(<-acknowledged).Text)
}

// A commit can fail before or after it is written, and its caller can't tell which.
func TestAFailedCommitIsSafeToRepeat(t *testing.T) {
	for name, fault := range map[string]func(committed, commit){
		"not written": func(done committed, _ commit) { done(0, rig.ErrDisk) },
		"written":     func(done committed, next commit) { next(func(int64, error) { done(0, rig.ErrDisk) }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.Echoing(t), troupe.Options{})
			r.Store.OnAppend.Set(func(_ store.Commit, done committed, next commit) {
				r.Store.OnAppend.Clear()
				fault(done, next)
			})
			request := messages.PromptRequest{RPCID: "x", Content: []messages.Part{rig.TextPart("hi")}}
			_, err := r.Prompt(r.Ctx, r.ID, request)
			require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))

			accepted, err := r.Prompt(r.Ctx, r.ID, request)
			require.NoError(t, err)
			require.Equal(t, "re: hi", r.Wait(accepted).Text)
			require.Len(t, rig.Logged[*messages.UserMessage](r, r.ID), 1)
		})
	}
}

func TestATurnWhoseReplyCouldNotBeCommittedGoesOnUnprompted(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("hi"))
	var failures atomic.Int32
	r.Store.OnAppend.Set(func(_ store.Commit, done committed, _ commit) {
		if failures.Add(1) == 3 {
			r.Store.OnAppend.Clear()
		}
		done(0, store.ErrFull)
	})
	server.Next().Reply("lost")
	server.Next().Reply("kept")

	require.Equal(t, "kept", r.Wait(accepted).Text)
	require.Equal(t, 2, server.Count(), "a session that can't commit must not call its model")
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

func TestAPanicCostsOneSessionOneRestart(t *testing.T) {
	var log lockedBuffer
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{Log: zerolog.New(&log)})
	bystander := r.NewSession()
	theirs, err := r.Prompt(r.Ctx, bystander, messages.PromptRequest{Content: []messages.Part{rig.TextPart("bystander")}})
	require.NoError(t, err)
	theirCall := server.Next()
	accepted := r.Send(rig.TextPart("a secret"))
	server.Next()

	r.Store.OnAppend.Set(func(store.Commit, committed, commit) {
		r.Store.OnAppend.Clear()
		panic("a secret")
	})
	_, err = r.Prompt(r.Ctx, r.ID, messages.PromptRequest{Content: []messages.Part{rig.TextPart("a secret too")}})
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))

	server.Next().Reply("resumed")
	require.Equal(t, "resumed", r.Wait(accepted).Text)
	theirCall.Reply("undisturbed")
	answer, err := r.Await(r.Ctx, bystander, theirs)
	require.NoError(t, err)
	require.Equal(t, "undisturbed", answer.Text)
	require.Equal(t, 1.0, testutil.ToFloat64(r.Metrics().Restarts.WithLabelValues("panic")))

	r.Halt()
	require.Contains(t, log.String(), "faults_test.go", "the stack is logged")
	require.NotContains(t, log.String(), "secret")
}

func TestASessionThatKeepsPanickingIsSetAside(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	r.Send(rig.TextPart("running"))
	r.Send(rig.TextPart("waiting"))
	panics := make(chan struct{}, 100)
	r.Store.OnAppend.Set(func(store.Commit, committed, commit) {
		panics <- struct{}{}
		panic("always")
	})
	server.Next().Reply("never committed")
	for range 5 {
		<-panics
	}
	for testutil.ToFloat64(r.Metrics().SessionsAside) == 0 {
		runtime.Gosched()
	}

	view := r.View()
	require.Contains(t, view.Error, "set aside")
	require.Len(t, view.Inbox, 1)
	require.Len(t, rig.Logged[*messages.UserMessage](r, r.ID), 1)
	_, err := r.Prompt(r.Ctx, r.ID, messages.PromptRequest{Content: []messages.Part{rig.TextPart("more")}})
	require.ErrorContains(t, err, "set aside")

	require.NoError(t, r.Delete(r.Ctx, r.ID))
	require.Zero(t, testutil.ToFloat64(r.Metrics().SessionsAside))
	require.Empty(t, panics)
}

func TestAStoreThatFailsAtAnyMemberOfABatchLeavesNoMessage(t *testing.T) {
	server := rig.Echoing(t)
	r := rig.New(t, server, troupe.Options{})
	batch := []messages.Part{rig.ImagePart(mock.PNG(1)), rig.ImagePart(mock.PNG(2)), rig.ImagePart(mock.PNG(3))}
	before := r.View()
	for member := range batch {
		var puts atomic.Int32
		r.Store.OnPut.Set(func(context.Context) error {
			if int(puts.Add(1)) == member+1 {
				return rig.ErrDisk
			}
			return nil
		})
		_, err := r.Prompt(r.Ctx, r.ID, messages.PromptRequest{Content: batch})
		require.Equal(t, messages.AttachmentWriteFailed, messages.ReasonOf(err))
		require.Equal(t, before, r.View())
	}
	r.Store.OnPut.Clear()
	r.Wait(r.Send(batch...))
	require.Len(t, server.Requests()[0].Images(), 3)
}

func TestADamagedImageIsANoteAndTheSessionGoesOn(t *testing.T) {
	server := rig.Echoing(t)
	r := rig.New(t, server, troupe.Options{})
	photo := rig.ImagePart(mock.PNG(1))
	photo.Name = "holiday.png"
	r.Wait(r.Send(photo))
	ref := messages.ImagesOf(rig.First[*messages.UserMessage](r).Content)[0]

	r.Store.OnObject.Set(func(data []byte) { data[len(data)/2] ^= 1 })
	_, _, err := r.Attachment(r.Ctx, r.ID, ref.AttachmentID)
	require.Equal(t, messages.AttachmentCorrupt, messages.ReasonOf(err))

	require.Equal(t, messages.EndCompleted, r.Wait(r.Send(rig.TextPart("still there?"))).Reason)
	request := server.Requests()[1]
	require.Empty(t, request.Images())
	require.Regexp(t, `holiday\.png.*missing or damaged`, request.UserTexts()[0])
	require.Equal(t, []string{ref.AttachmentID}, rig.First[*messages.ImagesOmitted](r).AttachmentIDs)

	r.Store.OnObject.Clear()
	r.Wait(r.Send(rig.TextPart("and now?")))
	require.Len(t, server.Requests()[2].Images(), 1, "an image that has been mended is sent")
}

func TestTextWaitsBehindImagesButCancelAndReadsDoNot(t *testing.T) {
	for name, outcome := range map[string]error{"admitted": nil, "refused": rig.ErrDisk} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.Echoing(t), troupe.Options{})
			admitting, proceed := make(chan struct{}), make(chan struct{})
			r.Store.OnPut.Set(func(context.Context) error {
				close(admitting)
				<-proceed
				return outcome
			})
			var wg sync.WaitGroup
			wg.Go(func() {
				_, _ = r.Prompt(r.Ctx, r.ID, messages.PromptRequest{Content: []messages.Part{rig.ImagePart(mock.PNG(1)), rig.TextPart("first")}})
			})
			<-admitting
			second := make(chan messages.Accepted, 1)
			wg.Go(func() {
				accepted, _ := r.Prompt(r.Ctx, r.ID, messages.PromptRequest{Content: []messages.Part{rig.TextPart("second")}})
				second <- accepted
			})
			for range 20 {
				_, err := r.Cancel(r.Ctx, r.ID, messages.CancelRequest{})
				require.NoError(t, err)
				require.Equal(t, messages.Idle, r.View().Status)
			}
			close(proceed)
			wg.Wait()
			r.Wait(<-second)

			var texts []string
			for _, message := range rig.Logged[*messages.UserMessage](r, r.ID) {
				texts = append(texts, messages.TextOf(message.Content))
			}
			require.Equal(t, map[string][]string{"admitted": {"first", "second"}, "refused": {"second"}}[name], texts)
		})
	}
}

func TestAReservationLapsesWhenItsCallerGoesAway(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	ctx, leave := context.WithCancel(r.Ctx)
	r.Store.OnPut.Set(func(context.Context) error {
		leave()
		return context.Canceled
	})
	_, err := r.Prompt(ctx, r.ID, messages.PromptRequest{Content: []messages.Part{rig.ImagePart(mock.PNG(1))}})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, r.Wait(r.Send(rig.TextPart("next"))).Turn)
}

func TestCloseLetsAToolFinishAndStartsNoOther(t *testing.T) {
	server := mock.New(t, mock.Options{})
	started, finish := make(chan string, 2), make(chan struct{})
	tool, err := registry.NewTool("work", "Works.", func(_ context.Context, call registry.ToolCall, _ struct{}) (string, error) {
		started <- call.CallID
		<-finish
		return "worked", nil
	})
	require.NoError(t, err)
	r := rig.New(t, server, troupe.Options{Tools: []registry.Tool{tool}, Limits: session.Limits{MaxParallelTools: 1}})
	accepted := r.Send(rig.TextPart("go"))
	call := server.Next()
	call.Tool("work", "{}")
	call.Tool("work", "{}")
	call.Finish()
	<-started

	closed := make(chan error)
	go func() { closed <- r.Close(r.Ctx) }()
	for err == nil {
		_, err = r.Edit(r.Ctx, r.ID, "none", messages.EditRequest{})
		if messages.CodeOf(err) == messages.MessageNotFound {
			err = nil
		}
	}
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))
	close(finish)
	require.NoError(t, <-closed)
	require.Empty(t, started)

	r.Start()
	call = server.Next()
	for _, result := range call.Results() {
		require.Equal(t, "worked", result.Text())
	}
	require.Len(t, call.Results(), 2)
	call.Reply("done")
	require.Equal(t, "done", r.Wait(accepted).Text)
}

func TestCloseStartsNoModelCallThatStillWaits(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{MaxModelCalls: 1})
	r.Send(rig.TextPart("backs off"))
	server.Next().FailRetryAfter(429, 9*time.Minute)
	rig.First[*messages.StepRetried](r)
	var sessions [2]string
	var accepted [2]messages.Accepted
	var call *mock.Call
	for i, text := range []string{"is under way", "waits for a place"} {
		r.ID = r.NewSession()
		sessions[i], accepted[i] = r.ID, r.Send(rig.TextPart(text))
		if call == nil {
			call = server.Next()
		}
	}

	closed := make(chan error)
	go func() { closed <- r.Close(r.Ctx) }()
	for testutil.ToFloat64(r.Metrics().SessionsLive) > 1 && r.Ctx.Err() == nil {
		runtime.Gosched()
	}
	call.Reply("finished")
	require.NoError(t, <-closed)
	require.NoError(t, r.Ctx.Err())
	require.Equal(t, 2, server.Count())

	r.Start()
	server.Next().Reply("resumed")
	for i, want := range []string{"finished", "resumed"} {
		r.ID = sessions[i]
		require.Equal(t, want, r.Wait(accepted[i]).Text)
	}
}

func TestTheFeedHearsOfACommitThatWasWrittenButFailed(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	r.Send(rig.TextPart("hi"))
	feed, err := r.Watch(r.Ctx)
	require.NoError(t, err)
	defer feed.Close()
	r.Store.OnAppend.Set(func(_ store.Commit, done committed, next commit) {
		r.Store.OnAppend.Clear()
		next(func(int64, error) { done(0, rig.ErrDisk) })
	})
	server.Next().Reply("written")

	for status := messages.Running; status != messages.Idle; {
		changes, err := feed.Next(r.Ctx)
		require.NoError(t, err)
		status = changes[len(changes)-1].Data.Status
	}
}
