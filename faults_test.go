package troupe

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
)

type (
	committed = func(int64, error)
	commit    = func(committed)
)

var errDisk = errors.New("input/output error")

func TestNothingLeavesBeforeItsCommit(t *testing.T) {
	server := echoing(t)
	r := newRig(t, server, Options{})
	subscription, err := r.Subscribe(r.ctx, r.id, r.view().Seq)
	require.NoError(t, err)
	defer subscription.Close()

	held := make(chan func(), 1)
	r.store.onAppend.set(func(_ store.Commit, done committed, next commit) {
		r.store.onAppend.clear()
		held <- func() { next(done) }
	})
	acknowledged := make(chan messages.Accepted, 1)
	go func() {
		accepted, _ := r.Prompt(r.ctx, r.id, messages.PromptRequest{Content: []messages.Part{textPart("hi")}})
		acknowledged <- accepted
	}()
	release := <-held

	// Another session gets through a whole turn meanwhile.
	_, err = r.Ask(r.ctx, r.create(), "other")
	require.NoError(t, err)
	require.Empty(t, acknowledged)
	require.Equal(t, 1, server.Count())
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	_, err = subscription.Next(ended)
	require.ErrorIs(t, err, context.Canceled)

	release()
	require.Equal(t, "re: hi", r.await(<-acknowledged).Text)
}

// A commit can fail before or after it is written, and its caller can't tell which.
func TestAFailedCommitIsSafeToRepeat(t *testing.T) {
	for name, fault := range map[string]func(committed, commit){
		"not written": func(done committed, _ commit) { done(0, errDisk) },
		"written":     func(done committed, next commit) { next(func(int64, error) { done(0, errDisk) }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, echoing(t), Options{})
			r.store.onAppend.set(func(_ store.Commit, done committed, next commit) {
				r.store.onAppend.clear()
				fault(done, next)
			})
			request := messages.PromptRequest{RPCID: "x", Content: []messages.Part{textPart("hi")}}
			_, err := r.Prompt(r.ctx, r.id, request)
			require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))

			accepted, err := r.Prompt(r.ctx, r.id, request)
			require.NoError(t, err)
			require.Equal(t, "re: hi", r.await(accepted).Text)
			require.Len(t, logged[*messages.UserMessage](r, r.id), 1)
		})
	}
}

func TestATurnWhoseReplyCouldNotBeCommittedGoesOnUnprompted(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	accepted := r.send(textPart("hi"))
	var failures atomic.Int32
	r.store.onAppend.set(func(_ store.Commit, done committed, _ commit) {
		if failures.Add(1) == 3 {
			r.store.onAppend.clear()
		}
		done(0, store.ErrFull)
	})
	server.Next().Reply("lost")
	server.Next().Reply("kept")

	require.Equal(t, "kept", r.await(accepted).Text)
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
	r := newRig(t, server, Options{Log: zerolog.New(&log)})
	bystander := r.create()
	theirs, err := r.Prompt(r.ctx, bystander, messages.PromptRequest{Content: []messages.Part{textPart("bystander")}})
	require.NoError(t, err)
	theirCall := server.Next()
	accepted := r.send(textPart("a secret"))
	server.Next()

	r.store.onAppend.set(func(store.Commit, committed, commit) {
		r.store.onAppend.clear()
		panic("a secret")
	})
	_, err = r.Prompt(r.ctx, r.id, messages.PromptRequest{Content: []messages.Part{textPart("a secret too")}})
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))

	server.Next().Reply("resumed")
	require.Equal(t, "resumed", r.await(accepted).Text)
	theirCall.Reply("undisturbed")
	answer, err := r.Await(r.ctx, bystander, theirs)
	require.NoError(t, err)
	require.Equal(t, "undisturbed", answer.Text)
	require.Equal(t, 1.0, testutil.ToFloat64(r.Metrics().Restarts.WithLabelValues("panic")))

	r.halt()
	require.Contains(t, log.String(), "faults_test.go", "the stack is logged")
	require.NotContains(t, log.String(), "secret")
}

func TestASessionThatKeepsPanickingIsSetAside(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	r.send(textPart("running"))
	r.send(textPart("waiting"))
	panics := make(chan struct{}, 100)
	r.store.onAppend.set(func(store.Commit, committed, commit) {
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

	view := r.view()
	require.Contains(t, view.Error, "set aside")
	require.Len(t, view.Inbox, 1)
	require.Len(t, logged[*messages.UserMessage](r, r.id), 1)
	_, err := r.Prompt(r.ctx, r.id, messages.PromptRequest{Content: []messages.Part{textPart("more")}})
	require.ErrorContains(t, err, "set aside")

	require.NoError(t, r.Delete(r.ctx, r.id))
	require.Zero(t, testutil.ToFloat64(r.Metrics().SessionsAside))
	require.Empty(t, panics)
}

func TestAStoreThatFailsAtAnyMemberOfABatchLeavesNoMessage(t *testing.T) {
	server := echoing(t)
	r := newRig(t, server, Options{})
	batch := []messages.Part{imagePart(mock.PNG(1)), imagePart(mock.PNG(2)), imagePart(mock.PNG(3))}
	before := r.view()
	for member := range batch {
		var puts atomic.Int32
		r.store.onPut.set(func(context.Context) error {
			if int(puts.Add(1)) == member+1 {
				return errDisk
			}
			return nil
		})
		_, err := r.Prompt(r.ctx, r.id, messages.PromptRequest{Content: batch})
		require.Equal(t, messages.AttachmentWriteFailed, messages.ReasonOf(err))
		require.Equal(t, before, r.view())
	}
	r.store.onPut.clear()
	r.await(r.send(batch...))
	require.Len(t, server.Requests()[0].Images(), 3)
}

func TestADamagedImageIsANoteAndTheSessionGoesOn(t *testing.T) {
	server := echoing(t)
	r := newRig(t, server, Options{})
	photo := imagePart(mock.PNG(1))
	photo.Name = "holiday.png"
	r.await(r.send(photo))
	ref := messages.ImagesOf(first[*messages.UserMessage](r).Content)[0]

	r.store.onObject.set(func(data []byte) { data[len(data)/2] ^= 1 })
	_, _, err := r.Attachment(r.ctx, r.id, ref.AttachmentID)
	require.Equal(t, messages.AttachmentCorrupt, messages.ReasonOf(err))

	require.Equal(t, messages.EndCompleted, r.await(r.send(textPart("still there?"))).Reason)
	request := server.Requests()[1]
	require.Empty(t, request.Images())
	require.Regexp(t, `holiday\.png.*missing or damaged`, request.UserTexts()[0])
	require.Equal(t, []string{ref.AttachmentID}, first[*messages.ImagesOmitted](r).AttachmentIDs)

	r.store.onObject.clear()
	r.await(r.send(photo))
	require.Len(t, server.Requests()[2].Images(), 1, "the same image, sent again, is tried again")
}

func TestTextWaitsBehindImagesButCancelAndReadsDoNot(t *testing.T) {
	for name, outcome := range map[string]error{"admitted": nil, "refused": errDisk} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, echoing(t), Options{})
			admitting, proceed := make(chan struct{}), make(chan struct{})
			r.store.onPut.set(func(context.Context) error {
				close(admitting)
				<-proceed
				return outcome
			})
			var wg sync.WaitGroup
			wg.Go(func() {
				_, _ = r.Prompt(r.ctx, r.id, messages.PromptRequest{Content: []messages.Part{imagePart(mock.PNG(1)), textPart("first")}})
			})
			<-admitting
			second := make(chan messages.Accepted, 1)
			wg.Go(func() {
				accepted, _ := r.Prompt(r.ctx, r.id, messages.PromptRequest{Content: []messages.Part{textPart("second")}})
				second <- accepted
			})
			for range 20 {
				_, err := r.Cancel(r.ctx, r.id, messages.CancelRequest{})
				require.NoError(t, err)
				require.Equal(t, messages.Idle, r.view().Status)
			}
			close(proceed)
			wg.Wait()
			r.await(<-second)

			var texts []string
			for _, message := range logged[*messages.UserMessage](r, r.id) {
				texts = append(texts, messages.TextOf(message.Content))
			}
			require.Equal(t, map[string][]string{"admitted": {"first", "second"}, "refused": {"second"}}[name], texts)
		})
	}
}

func TestAReservationLapsesWhenItsCallerGoesAway(t *testing.T) {
	r := newRig(t, echoing(t), Options{})
	ctx, leave := context.WithCancel(r.ctx)
	r.store.onPut.set(func(context.Context) error {
		leave()
		return context.Canceled
	})
	_, err := r.Prompt(ctx, r.id, messages.PromptRequest{Content: []messages.Part{imagePart(mock.PNG(1))}})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, r.await(r.send(textPart("next"))).Turn)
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
	r := newRig(t, server, Options{Tools: []registry.Tool{tool}, Limits: session.Limits{MaxParallelTools: 1}})
	accepted := r.send(textPart("go"))
	call := server.Next()
	call.Tool("work", "{}")
	call.Tool("work", "{}")
	call.Finish()
	<-started

	closed := make(chan error)
	go func() { closed <- r.Close(r.ctx) }()
	for err == nil {
		_, err = r.Edit(r.ctx, r.id, "none", messages.EditRequest{})
		if messages.CodeOf(err) == messages.MessageNotFound {
			err = nil
		}
	}
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err))
	close(finish)
	require.NoError(t, <-closed)
	require.Empty(t, started)

	r.open()
	call = server.Next()
	for _, result := range call.Results() {
		require.Equal(t, "worked", result.Text())
	}
	require.Len(t, call.Results(), 2)
	call.Reply("done")
	require.Equal(t, "done", r.await(accepted).Text)
}

func TestCloseStartsNoModelCallThatStillWaits(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{MaxModelCalls: 1})
	r.send(textPart("backs off"))
	server.Next().FailRetryAfter(429, 9*time.Minute)
	first[*messages.StepRetried](r)
	var sessions [2]string
	var accepted [2]messages.Accepted
	var call *mock.Call
	for i, text := range []string{"is under way", "waits for a place"} {
		r.id = r.create()
		sessions[i], accepted[i] = r.id, r.send(textPart(text))
		if call == nil {
			call = server.Next()
		}
	}

	closed := make(chan error)
	go func() { closed <- r.Close(r.ctx) }()
	for testutil.ToFloat64(r.Metrics().SessionsLive) > 1 && r.ctx.Err() == nil {
		runtime.Gosched()
	}
	call.Reply("finished")
	require.NoError(t, <-closed)
	require.NoError(t, r.ctx.Err())
	require.Equal(t, 2, server.Count())

	r.open()
	server.Next().Reply("resumed")
	server.Next().Reply("resumed")
	for i, want := range []string{"finished", "resumed"} {
		r.id = sessions[i]
		require.Equal(t, want, r.await(accepted[i]).Text)
	}
}

func TestOptionsBelowZeroAreRefused(t *testing.T) {
	for _, options := range []Options{{MaxLive: -1}, {MaxModelCalls: -1}, {MaxSubscribers: -1}} {
		options.Dir, options.Models = t.TempDir(), []registry.Model{instantModel(0)}
		_, err := Open(options)
		require.ErrorContains(t, err, "negative")
	}
}

func TestTheFeedHearsOfACommitThatWasWrittenButFailed(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	r.send(textPart("hi"))
	feed, err := r.Watch(r.ctx)
	require.NoError(t, err)
	defer feed.Close()
	r.store.onAppend.set(func(_ store.Commit, done committed, next commit) {
		r.store.onAppend.clear()
		next(func(int64, error) { done(0, errDisk) })
	})
	server.Next().Reply("written")

	for status := messages.Running; status != messages.Idle; {
		changes, err := feed.Next(r.ctx)
		require.NoError(t, err)
		status = changes[len(changes)-1].Data.Status
	}
}
