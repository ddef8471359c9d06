package browser

import (
	"net/http"
	"net/http/httptest"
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
	dragged := &input.DragData{Items: []*input.DragDataItem{}, Files: []string{photoFile(t, 2)}, DragOperationsMask: 1}
	for _, step := range []input.DispatchDragEventType{input.DispatchDragEventTypeDragEnter, input.DispatchDragEventTypeDragOver, input.DispatchDragEventTypeDrop} {
		send(p, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: 600, Y: 300, Data: dragged})
	}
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
	p.pick(writeFile(t, "notes.pdf", []byte("%PDF-1.7")))
	p.seesToast("notes.pdf is not an image")

	p.pick(photoFile(t, 1), writeFile(t, "broken.png", mock.PNG(1)[:20]))
	p.submit("before")
	p.write("after")
	release()
	p.seesToast("broken.png")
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
	p.click(".rows .trouble button")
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
	p.sees(".session", "newcomer", "first")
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
