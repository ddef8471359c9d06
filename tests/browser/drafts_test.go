package browser

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestPasteDropAndPickerSurviveAReload(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	p := s.open(session)
	p.exec(`probe.paste('pasted.jpg', %s)`, photo(1))
	p.drop(photoFile(t, 2))
	p.seesImages(".rail", 2)
	p.sees(".veil")
	p.pick(photoFile(t, 3), photoFile(t, 4))
	p.click(".rail li:nth-child(3) .do-close")
	p.write("two")
	p.press("Enter", shift)
	p.write("lines")

	p.reload()
	p.seesDraft("two\nlines", 3)
	p.press("Enter", 0)
	p.sees(".reply", "lines")
	requirePhotos(t, s.model.Requests()[0].Images(), 1, 2, 4)

	p.reload()
	p.seesDraft("", 0)
	require.Equal(t, []string{"two\nlines"}, accepted(session))
}

func TestEnterThatConfirmsACompositionSendsNothing(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	p := s.open(session)
	send(p, input.ImeSetComposition, input.ImeSetCompositionParams{Text: "nihao", SelectionStart: 5, SelectionEnd: 5})
	send(p, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeRawKeyDown, Key: "Enter", WindowsVirtualKeyCode: 13})
	// A render in the middle must not end the composition.
	session.Run("/plan")
	p.sees(".chip.plan", "Plan mode")
	p.write("你好")
	// Safari's order: the composition has ended by the time of the keydown.
	send(p, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeRawKeyDown, Key: "Enter", WindowsVirtualKeyCode: 229})
	p.seesDraft("你好", 0)

	p.submit("!")
	p.sees(".reply", "re: 你好!")
	require.Equal(t, []string{"你好!"}, accepted(session))
}

func TestRefusedImageComesBackWithWhatWasTypedSince(t *testing.T) {
	s := newScene(t, parrot)
	release := s.gate().holdPrompts(t)
	p := s.open(s.host.NewSession())
	p.pick(writeFile(t, "notes.pdf", nil))
	p.seesToast("notes.pdf is empty")

	p.pick(photoFile(t, 1), writeFile(t, "broken.png", mock.PNG(1)[:20]))
	p.submit("before")
	p.write("after")
	release()
	p.seesRefusal("broken.png")
	p.sees(".message")
	p.click(".rail li:nth-child(2) .do-close")
	p.seesDraft("before\n\nafter", 1)
}

func TestReloadMidSendRepeatsNothing(t *testing.T) {
	s := newScene(t, parrot)
	release := s.gate().holdPrompts(t)
	session := s.host.NewSession()
	p := s.open(session)
	p.sendHeld("one", 0, ".rows")
	p.submit("two")
	p.reload()
	p.sees("[data-pending]", "one", "two")
	release()
	p.sees(".reply", "re: one", "re: two")
	require.Equal(t, []string{"one", "two"}, accepted(session))
	requirePhotos(t, s.model.Requests()[0].Images(), 1)
}

func TestKillMidSendLosesAndRepeatsNothing(t *testing.T) {
	for _, when := range []string{"before the commit", "after the commit"} {
		t.Run(when, func(t *testing.T) {
			s := newScene(t, parrot)
			g := s.gate()
			session := s.host.NewSession()
			p := s.open(session)
			arrived := make(chan *http.Request)
			g.on("prompt", func(w http.ResponseWriter, r *http.Request) {
				g.on("prompt", nil)
				arrived <- r
				<-arrived
				w.WriteHeader(http.StatusBadGateway)
			})
			p.sendHeld("precious", 0, ".rows")
			request := <-arrived
			if when == "after the commit" {
				// Neither the answer nor the event gets to the page.
				p.exec(`probe.deafen()`)
				g.host.ServeHTTP(httptest.NewRecorder(), request)
				require.Equal(t, []string{"precious"}, accepted(session))
			}
			s.host.Kill()
			close(arrived)
			p.sees(".banner", "Reconnecting")
			p.sees(".rows .trouble", "Trying again")
			p.submit("written in the dark")

			s.host.Start()
			p.sees(".reply", "re: precious", "re: written in the dark")
			p.requireTrail("rows")
			p.sees(".banner:not(:empty)")
			require.Equal(t, []string{"precious", "written in the dark"}, accepted(session))
			requirePhotos(t, s.model.Requests()[0].Images(), 1)
		})
	}
}

func TestTakingBackAMessageThatCannotBeSent(t *testing.T) {
	s := newScene(t, parrot)
	p := s.open(s.host.NewSession())
	s.host.Kill()
	p.attach(1)
	p.submit("never mind")
	p.clickAt(p.click(".rows .trouble button"), 2)
	p.seesDraft("never mind", 1)
	p.sees(".message")
}

func TestRestartMidReplyCatchesUp(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	call.Text("半个", "回答")
	p := s.open(session)
	p.sees(".reply", "半个回答")
	doomed := s.host.NewSession(messages.CreateRequest{Title: "doomed"})
	p.sees(".session", "doomed", "first")

	s.host.Crash()
	require.NoError(t, s.host.Delete(s.host.Context(), doomed.ID))
	s.host.NewSession(messages.CreateRequest{Title: "newcomer"})
	s.model.Next().Reply("a whole answer")
	p.sees(".reply", "a whole answer")
	p.sees(".note.warning", "restarted")
	p.sees(".session", "first", "newcomer")
}

func TestTabsAgree(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	one, other := s.open(session), s.open(session)
	one.attach(1)
	one.write("shared")
	one.await(`!probe.unsaved()`)
	other.seesDraft("shared", 1)
	other.press("Enter", 0)
	call.Text("streaming")
	for _, p := range []*tab{one, other} {
		p.sees(".queued li:not([data-pending])", "shared")
		p.sees(".reply", "streaming")
		p.seesDraft("", 0)
	}

	one.write("unfinished thought")
	require.NoError(t, s.host.Delete(s.host.Context(), session.ID))
	for _, p := range []*tab{one, other} {
		p.sees("h1", "New session")
		p.seesDraft("unfinished thought", 0)
		p.sees(".session")
	}
}

func TestTenTabsDoNotStarveEachOther(t *testing.T) {
	s := newScene(t, mock.Options{})
	var tabs []*tab
	var sessions []*harness.Session
	for i := range 10 {
		sessions = append(sessions, s.host.NewSession())
		tabs = append(tabs, s.open(sessions[i]))
	}
	require.Equal(t, []any{false, "http/1.1"}, eval[[]any](tabs[0], `[isSecureContext, performance.getEntriesByType('navigation')[0].nextHopProtocol]`))
	var calls []*mock.Call
	for i, p := range tabs {
		p.submit(sessions[i].ID)
		calls = append(calls, s.model.Next())
	}
	for i, p := range tabs {
		calls[i].Text("**", calls[i].LastText(), "**")
		p.sees(".reply strong", sessions[i].ID)
		p.await(`probe.all('[data-status=running]').length === 10`)
	}
}

func TestASwallowedSendIsRepeated(t *testing.T) {
	s := newScene(t, parrot)
	g := s.gate()
	session := s.host.NewSession()
	p := s.open(session)
	g.on("prompt", func(_ http.ResponseWriter, r *http.Request) {
		g.on("prompt", nil)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	p.exec(`probe.hurry()`)
	p.submit("one")
	p.submit("two")
	p.sees(".reply", "re: one", "re: two")
	require.Equal(t, []string{"one", "two"}, accepted(session))
}

func TestTakingBackWhatTheHostHadCommitted(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	g := s.gate()
	p := s.open(session)
	committed, killed := make(chan struct{}), make(chan struct{})
	g.on("prompt", func(w http.ResponseWriter, r *http.Request) {
		g.on("prompt", nil)
		g.host.ServeHTTP(httptest.NewRecorder(), r)
		close(committed)
		<-killed
		w.WriteHeader(http.StatusBadGateway)
	})
	p.exec(`probe.deafen()`)
	p.submit("once")
	<-committed
	s.host.Kill()
	close(killed)
	p.click(".rows .trouble button")
	p.seesDraft("once", 0)
	s.host.Start()
	p.seesToast("had already reached the host")
	p.seesDraft("", 0)
	require.Equal(t, []string{"once"}, accepted(session))
}

func TestTwoNewSessionsWhileTheHostIsDown(t *testing.T) {
	s := newScene(t, parrot)
	p := s.open(nil)
	s.host.Kill()
	p.submit("one")
	p.click(".new")
	p.sees(".message")
	p.sees("#draft:focus", "")
	p.submit("two")
	p.sees(".session", "one", "two")
	s.host.Start()
	p.sees(".reply", "re: two")
	p.await(`probe.texts('.sessions [data-id] .title').sort().join() === 'one,two'`)
}

func TestARefusalStaysBesideItsDraft(t *testing.T) {
	s := newScene(t, parrot)
	release := s.gate().holdPrompts(t)
	session := s.host.NewSession(messages.CreateRequest{Title: "photos"})
	p := s.open(session)
	p.pick(writeFile(t, "broken.png", mock.PNG(1)[:20]))
	p.submit("look")
	p.click(".new")
	p.sees("h1", "New session")
	release()
	p.sees(".toast", "“photos”")
	p.click(".toast a")
	p.sees("h1", "photos")
	p.reload()
	p.sees(".refusal", "broken.png")

	// A refused first message leaves no session behind.
	p.click(".new")
	p.sees("h1", "New session")
	p.pick(writeFile(t, "broken.png", mock.PNG(1)[:20]))
	p.submit("first")
	p.sees(".refusal", "broken.png")
	s.host.NewSession(messages.CreateRequest{Title: "later"})
	p.sees(".session", "later", "photos")
}

func TestTextTypedBesideTheComposerIsKept(t *testing.T) {
	s := newScene(t, mock.Options{})
	other := s.host.NewSession()
	session, call := s.planning()
	call.Tool("write_file", `{}`)
	call.Finish()
	session.Queue("queued")
	p := s.open(session)
	p.click(".question textarea")
	p.write("be careful")
	p.click(".queued .do-edit")
	p.write(", edited")
	const kept = `probe.all('.tray textarea').map(field => field.value).join('|') === 'be careful|queued, edited'`
	p.reload()
	p.await(kept)
	p.show(other)
	p.show(session)
	p.await(kept)

	p.click(".question .primary")
	p.sees(".steering li", "be careful")
	p.sees(".question[data-kind=tool]", "write_file")
	require.NoError(t, s.host.Delete(s.host.Context(), session.ID))
	p.sees("h1", "New session")
	p.seesDraft("queued, edited", 0)
}

func TestPastedTextStaysAndAFolderIsRefused(t *testing.T) {
	s := newScene(t, parrot)
	p := s.open(nil)
	require.True(t, eval[bool](p, `probe.paste('a.jpg', %s, 'a caption')`, photo(1)))
	require.False(t, eval[bool](p, `probe.paste('b.jpg', %s, '/photos/b.jpg')`, photo(2)))
	p.drop(t.TempDir())
	p.seesToast("is a folder")
	p.seesImages(".rail", 2)
}

func TestCompactGoesOnThroughAReload(t *testing.T) {
	s := newScene(t, mock.Options{})
	session := s.host.NewSession()
	for range 3 {
		session.Queue(strings.Repeat("history ", 200))
		s.model.Next().Reply("noted")
		session.AwaitIdle()
	}
	p := s.open(session)
	p.submit("/compact")
	call := s.model.Next()
	p.reload()
	p.sees(".activity", "Summarising")
	call.Reply("a summary")
	p.sees(".summary", "was summarised")
	p.seesDraft("", 0)
	require.Len(t, harness.Logged[*messages.CommandRun](session), 1)
}

func TestEnterOnAPhoneBreaksTheLine(t *testing.T) {
	s := newScene(t, parrot)
	p := s.open(nil)
	p.usePhone()
	p.submit("two")
	p.write("lines")
	p.seesDraft("two\nlines", 0)
}

func TestAFileGoesFromTheComposerToTheModel(t *testing.T) {
	s := newScene(t, mock.Options{})
	p := s.open(nil)
	p.pick(writeFile(t, "route.csv", []byte("stop,time\nlake,09:40\n")), photoFile(t, 1))
	p.seesImages(".rail", 1)
	p.reload()
	p.sees(".rail li", "route.csv", "")
	p.inspect("files")
	p.submit("When do we reach the lake?")
	call := s.model.Next()
	require.Contains(t, toJSON(call.Last()), "lake,09:40")
	requirePhotos(t, call.Images(), 1)
	p.sees(".rows a.thumbnail[href]", "route.csv")
}
