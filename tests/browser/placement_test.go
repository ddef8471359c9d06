package browser

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// sendHeld submits a text and a photo, and waits for them to show as pending in a place.
func (p *tab) sendHeld(text string, modifiers int64, place string) {
	p.t.Helper()
	p.attach(1)
	p.write(text)
	p.exec(`probe.track(%s)`, text)
	p.press("Enter", modifiers)
	p.sees(place+" [data-pending]", text)
	p.seesImages(place+" [data-pending]", 1)
	p.seesDraft("", 0)
}

// requireTrail waits for the handoff, and requires one copy in each frame so far, in these places.
func (p *tab) requireTrail(places ...string) {
	p.t.Helper()
	p.sees("[data-pending]")
	require.Equal(p.t, places, eval[[]string](p, `new Promise(requestAnimationFrame).then(() => probe.trail)`))
}

func TestIdleSendShowsOnceInTheTranscript(t *testing.T) {
	for _, name := range []string{"existing", "new"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, parrot)
			release := s.gate().holdPrompts(t)
			var session *harness.Session
			if name == "existing" {
				session = s.host.NewSession()
			}
			p := s.open(session)
			p.sendHeld("look here", 0, ".rows")
			release()
			p.sees(".reply", "re: look here")
			p.requireTrail("rows")
			p.seesImages(".rows", 1)
			p.sees(".session:has([aria-current])", "look here")
			requirePhotos(t, s.model.Requests()[0].Images(), 1)
		})
	}
}

func TestBusySendShowsOnceWhereItWaits(t *testing.T) {
	for place, modifiers := range map[string]int64{"queued": 0, "steering": ctrl} {
		t.Run(place, func(t *testing.T) {
			s := newScene(t, mock.Options{})
			release := s.gate().holdPrompts(t)
			session, call := s.busy()
			p := s.open(session)
			p.sendHeld("and this", modifiers, "."+place)
			release()
			p.requireTrail(place)

			call.Reply("done")
			requirePhotos(t, s.model.Next().Images(), 1)
			p.sees(".rows .person", "first", "and this")
			p.requireTrail(place, "rows")
			p.reload()
			p.seesImages(".rows", 1)
		})
	}
}

func TestSteerWhoseTurnClosesGoesWhereTheHostPutsIt(t *testing.T) {
	s := newScene(t, mock.Options{})
	release := s.gate().holdPrompts(t)
	session, call := s.busy()
	p := s.open(session)
	p.sendHeld("too late", ctrl, ".steering")
	call.Reply("done")
	p.sees(".do-stop")
	p.sees(".steering [data-pending]", "too late")
	release()
	p.requireTrail("steering", "rows")
	require.Equal(t, messages.PlacedTranscript, harness.Logged[*messages.InboxAdded](session)[1].Placement)
}

func TestTextWaitsBehindAnUpload(t *testing.T) {
	s := newScene(t, parrot)
	g := s.gate()
	release := g.holdPrompts(t)
	session := s.host.NewSession()
	p := s.open(session)
	p.sendHeld("one", 0, ".rows")
	p.submit("two")
	p.submit("three")
	p.sees(".queued [data-pending]", "two", "three")
	require.LessOrEqual(t, g.count("prompt"), 1)
	release()
	p.sees(".reply", "re: one", "re: two", "re: three")
}

func TestQueuedImages(t *testing.T) {
	s := newScene(t, mock.Options{})
	g := s.gate()
	id := func(n int) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(photo(n))) }
	g.on(id(3), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	session, call := s.busy()
	session.Send(messages.Queue, harness.Image(photo(1)), harness.Image(photo(2)), harness.Text("compare"), harness.Image(photo(3)))
	p := s.open(session)
	p.seesImages(".queued", 2)
	p.sees(".queued .placeholder", "")
	require.Equal(t, []string{"compare"}, eval[[]string](p, `probe.texts('.queued li').map(text => text.trim())`))

	g.on(id(3), nil)
	p.click(".queued .placeholder")
	p.seesImages(".queued", 3)

	p.click(".queued .do-edit")
	p.submit(" these")
	p.sees(".queued .text", "compare these")
	p.seesImages(".queued", 3)
	p.click(".queued .do-steer")
	p.seesImages(".steering", 3)

	call.Reply("done")
	next := s.model.Next()
	require.Equal(t, "compare these", next.LastText())
	requirePhotos(t, next.Images(), 1, 2, 3)
	p.seesImages(".rows", 3)
	require.Equal(t, []int{1, 1, 2}, []int{g.count(id(1)), g.count(id(2)), g.count(id(3))})

	p.click(".rows .thumbnail")
	p.sees(".lightbox p", "1 / 3")
	p.press("ArrowRight", 0)
	p.sees(".lightbox p", "2 / 3")
	p.press("Escape", 0)
	p.sees(".lightbox")
}

func TestStopLeavesQueuedMessagesRunningOrRemovable(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	p := s.open(session)
	call.Text("so far")
	p.sees(".reply", "so far")
	for _, text := range []string{"B", "C", "D"} {
		p.submit(text)
	}
	p.sees(".queued li:not([data-pending])", "B", "C", "D")
	p.click(".do-stop")
	call.WaitClosed()
	p.sees(".note", "Stopped")
	p.sees(".reply", "so far")
	next := s.model.Next()
	require.Equal(t, "B", next.LastText())

	p.sees(".queued li", "C", "D")
	p.click(".queued .do-trash")
	p.sees(".queued li", "D")

	// An edit that its message's turn overtakes is not lost.
	p.click(".queued .do-edit")
	p.write(", but better")
	next.Reply("done")
	p.seesToast("not saved")
	p.seesDraft("D, but better", 0)
}

func TestImageOnlySteer(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	p := s.open(session)
	p.attach(2)
	p.click(".tools .do-steer")
	p.seesImages(".steering li:not([data-pending])", 1)
	call.Reply("done")
	requirePhotos(t, s.model.Next().Last().Images(), 2)
}
