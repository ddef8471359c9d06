package troupe_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/troupetest"
)

// must unwraps a call that has to succeed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func textParts(text string) []messages.Part {
	return []messages.Part{{Type: messages.BlockText, Text: text}}
}

func titlesOf(page messages.SessionPage) (titles []string) {
	for _, session := range page.Sessions {
		titles = append(titles, session.Title)
	}
	return titles
}

func TestChildrenForksFreshTimersAndToolsHaveTheUser(t *testing.T) {
	callers := make(chan string, 3)
	whose := must(registry.NewTool("whose", "Names the caller.", func(_ context.Context, call registry.ToolCall, _ struct{}) (string, error) {
		callers <- call.User
		return "ok", nil
	}))
	script := troupetest.Replies(troupetest.Call("whose", "{}"), messages.Text("Done."), messages.Text("Noted."))
	host, ctx := troupetest.Open(t, troupe.Options{Models: []registry.Model{script.Model()}, Tools: []registry.Tool{whose}}), t.Context()
	const name = "Zoë / <ann@example.com>"
	root := must(host.Create(ctx, messages.CreateRequest{User: name}))
	require.Equal(t, name, root.User)
	must(host.Ask(ctx, root.ID, "Go."))
	require.Equal(t, name, must(host.Fork(ctx, root.ID, messages.ForkRequest{})).User)
	child := must(host.StartSubagent(ctx, root.ID, messages.SubagentRequest{Content: textParts("Help.")}))
	require.Equal(t, name, must(host.Get(ctx, child.ID)).User)
	must(host.SetTimer(ctx, root.ID, messages.TimerRequest{At: time.Now().Add(50 * time.Millisecond), Fresh: true, Content: textParts("Later.")}))
	for range 3 {
		require.Equal(t, name, <-callers)
	}
	require.Len(t, must(host.List(ctx, messages.ListRequest{User: name})).Sessions, 3, "the root, the fork and the timer's")

	require.NoError(t, host.DeleteUser(ctx, name))
	require.Empty(t, must(host.List(ctx, messages.ListRequest{})).Sessions)
	require.NoError(t, host.DeleteUser(ctx, name))
	for _, bad := range []string{strings.Repeat("x", 257), "\xff", "/"} {
		_, err := host.Create(ctx, messages.CreateRequest{User: bad})
		require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
	}
}

func TestListFilters(t *testing.T) {
	script := troupetest.Script(func(history []messages.ModelMessage) []messages.Block {
		return map[string][]messages.Block{
			"ok": {messages.Text("Done.")}, "ask": {troupetest.Call("ask_user_question", `{"question":"Which?"}`)},
		}[messages.TextOf(history[0].Content)]
	})
	host, ctx := troupetest.Open(t, troupe.Options{Models: []registry.Model{script.Model()}, Agents: []messages.Agent{{Name: "support"}}}), t.Context()
	for _, row := range [][3]string{{"ann", "support", "ok"}, {"ann", "", "fail"}, {"bob", "support", "fail"}, {"", "", "ask"}} {
		title := row[0] + " " + row[2]
		must(host.Ask(ctx, must(host.Create(ctx, messages.CreateRequest{User: row[0], Agent: row[1], Title: title, ExternalID: title})).ID, row[2]))
	}
	for request, want := range map[messages.ListRequest][]string{
		{User: "ann"}:                                  {"ann fail", "ann ok"},
		{User: "nobody"}:                               nil,
		{Agent: "support"}:                             {"bob fail", "ann ok"},
		{Status: messages.Waiting}:                     {" ask"},
		{LastRun: messages.EndError}:                   {"bob fail", "ann fail"},
		{User: "ann", LastRun: messages.EndError}:      {"ann fail"},
		{User: "bob", Agent: "support", Search: "FAI"}: {"bob fail"},
		{User: "ann", ExternalID: "ann ok"}:            {"ann ok"},
		{User: "bob", ExternalID: "ann ok"}:            nil,
	} {
		require.Equal(t, want, titlesOf(must(host.List(ctx, request))), "%+v", request)
	}
	require.Empty(t, must(host.As("other").List(ctx, messages.ListRequest{User: "ann"})).Sessions)
	for _, request := range []messages.ListRequest{{Status: "busy"}, {LastRun: "failed"}, {Agent: "support@1"}} {
		_, err := host.List(ctx, request)
		require.Equal(t, messages.RequestInvalid, messages.CodeOf(err), "%+v", request)
	}
}

func TestOneUserCannotFillTheTenantsStorage(t *testing.T) {
	const limit = 256 << 10
	script := troupetest.Script(func([]messages.ModelMessage) []messages.Block { return []messages.Block{messages.Text("Noted.")} })
	host, ctx := troupetest.Open(t, troupe.Options{Models: []registry.Model{script.Model()}}), t.Context()
	host.Registry().SetGrants(map[string]registry.Grant{"acme": {MaxStorage: limit}})
	acme := host.As("acme")
	must(acme.PutAgent(ctx, messages.Agent{Name: "support"}))
	chat := func(name string) error {
		user := must(acme.AsUser(ctx, troupe.UserGrant{Name: name, Agents: []string{"support"}}))
		session, err := user.Create(ctx, messages.CreateRequest{Agent: "support"})
		if err != nil {
			return err
		}
		accepted, err := user.Prompt(ctx, session.ID, messages.PromptRequest{Content: textParts(strings.Repeat("x", 4<<10))})
		if err == nil {
			_, err = user.AwaitRun(ctx, session.ID, accepted)
		}
		return err
	}
	var err error
	for err == nil {
		err = chat("ann")
	}
	require.ErrorContains(t, err, "delete some")
	require.InDelta(t, limit/2, troupe.TreeOf(host).Node.Catalog.Store.Stored("acme"), limit/16)
	require.NoError(t, chat("bob"))
	for _, session := range must(acme.List(ctx, messages.ListRequest{User: "ann", Limit: 4})).Sessions {
		require.NoError(t, acme.Delete(ctx, session.ID))
	}
	require.NoError(t, chat("ann"))
}

func TestADeletionThatWasCutShortIsFinished(t *testing.T) {
	options, ctx := troupe.Options{Dir: t.TempDir()}, t.Context()
	host := troupetest.Open(t, options)
	// A kill just after a deletion's first write leaves this.
	begin := func() {
		grant := must(host.AsUser(ctx, troupe.UserGrant{Name: "ann"})).Grant()
		for range 70 {
			must(host.Create(ctx, messages.CreateRequest{User: "ann"}))
		}
		must(troupe.TreeOf(host).Node.Catalog.Store.ForgetUser(ctx, messages.Operator, "ann"))
		_, err := host.AsUser(ctx, grant)
		require.Equal(t, messages.RequestUnauthorized, messages.CodeOf(err))
	}
	begin()
	require.NoError(t, host.DeleteUser(ctx, "ann"))
	require.Empty(t, must(host.List(ctx, messages.ListRequest{})).Sessions)

	begin()
	later := must(host.Create(ctx, messages.CreateRequest{User: "ann"}))
	require.NoError(t, host.Close(ctx))
	host = troupetest.Open(t, options)
	require.Eventually(t, func() bool {
		return len(must(troupe.TreeOf(host).Node.Catalog.Store.ForgottenUsers(ctx))) == 0
	}, time.Minute, time.Millisecond)
	require.Equal(t, []messages.Session{later}, must(host.List(ctx, messages.ListRequest{})).Sessions, "a new user of the name is someone else")
}

func TestNoSessionOutlastsItsUsersDeletion(t *testing.T) {
	host, ctx := troupetest.Open(t, troupe.Options{Agents: []messages.Agent{{Name: "support"}}}), t.Context()
	grant := troupe.UserGrant{Name: "ann", Agents: []string{"support"}}
	for range 5 {
		ann := must(host.AsUser(ctx, grant))
		source := must(ann.Create(ctx, messages.CreateRequest{Agent: "support"}))
		must(ann.Await(ctx, source.ID, must(ann.Prompt(ctx, source.ID, messages.PromptRequest{Content: textParts("Hello.")}))))
		var racing, begun sync.WaitGroup
		race := func(refusal messages.Code, create func() (messages.Session, error)) {
			begun.Add(1)
			racing.Go(func() {
				_, err := create()
				for begun.Done(); err == nil; {
					_, err = create()
				}
				assert.Equal(t, refusal, messages.CodeOf(err), err)
			})
		}
		for range 4 {
			race(messages.RequestUnauthorized, func() (messages.Session, error) { return ann.Create(ctx, messages.CreateRequest{Agent: "support"}) })
			race(messages.SessionNotFound, func() (messages.Session, error) { return host.Fork(ctx, source.ID, messages.ForkRequest{}) })
		}
		begun.Wait()
		require.NoError(t, host.DeleteUser(ctx, "ann"))
		racing.Wait()
		require.Empty(t, must(host.List(ctx, messages.ListRequest{})).Sessions)

		// A new user of the same name is someone else.
		later := must(host.Create(ctx, messages.CreateRequest{User: "ann"}))
		require.Empty(t, must(ann.List(ctx, messages.ListRequest{})).Sessions)
		_, err := ann.Get(ctx, later.ID)
		require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
		_, err = host.AsUser(ctx, ann.Grant())
		require.Equal(t, messages.RequestUnauthorized, messages.CodeOf(err))
	}
	require.NoError(t, host.DeleteUser(ctx, "ann"))
	var tokens int64
	for usage, err := range troupe.TreeOf(host).Node.Catalog.Store.Usage(ctx, messages.Operator, 0, store.DayOf(time.Now())) {
		require.NoError(t, err)
		require.Empty(t, usage.User)
		tokens += usage.Output
	}
	require.Positive(t, tokens)
}
