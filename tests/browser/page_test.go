package browser

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestSignInByToken(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession(messages.CreateRequest{Title: "private"})
	p := s.newTab()
	p.do(chromedp.Navigate(s.link(session)))
	p.sees("#token:focus", "")
	p.submit("wrong")
	p.sees(".problem", "does not know this token")
	p.erase()
	p.submit(harness.Token)
	p.sees("h1", "private")
	require.Empty(t, eval[string](p, `document.cookie`))

	other := s.open(session)
	p.write("a secret draft")
	p.click(".do-theme")
	p.click(".do-leave")
	loaded, otherLoaded := p.nextLoad(), other.nextLoad()
	p.click("dialog .danger")
	loaded()
	otherLoaded()
	p.sees("#token", "")
	other.sees("#token", "")
	require.Equal(t, []string{"troupe:theme"}, eval[[]string](p, `Object.keys(localStorage)`))
	require.Equal(t, "dark", eval[string](p, `document.documentElement.style.colorScheme`))
}

func TestSignInByTheLinkThatServePrints(t *testing.T) {
	t.Parallel()
	s := &scene{t: t, profile: newProfile(t)}
	serve := harness.New(t).CLI("serve", "--listen", "127.0.0.1:0", "--data", t.TempDir())
	terminal, err := pty.Start(serve)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = serve.Process.Kill()
		_ = serve.Wait()
		terminal.Close()
	})
	var link string
	for lines := bufio.NewScanner(terminal); link == "" && lines.Scan(); {
		link = regexp.MustCompile(`http://\S+#code=\w+`).FindString(lines.Text())
	}
	go io.Copy(io.Discard, terminal) //nolint:errcheck // It ends with the terminal.

	p := s.newTab()
	p.do(chromedp.Navigate(link))
	p.awaitReady()
	require.Empty(t, eval[string](p, `location.hash`))
	p.submit("hello there")
	p.sees(".reply", "hello there")
}

func TestHTMLStaysText(t *testing.T) {
	const attack = `<img src=x onerror=alert(1)><b>bold [go](javascript:alert(1))`
	s := newScene(t, mock.Options{})
	session := s.host.NewSession(messages.CreateRequest{Title: attack, Tools: []messages.ToolSpec{{Name: "fetch"}}})
	p := s.open(session)
	p.pick(writeFile(t, attack+".jpg", photo(1)))
	p.submit(attack)
	call := s.model.Next()
	call.Reason(attack)
	call.Text(attack, "\n\n![pixel](http://", hostName, "/pixel.png)")
	call.Tool("fetch", toJSON(map[string]string{"url": attack}))
	call.Finish()
	p.click(".question textarea")
	p.submit(attack)
	s.model.Next().Fail(401, attack)
	p.sees(".note.error", attack)

	// A fold must have its content by the end of the click. On a busy machine the toggle event can come as late as
	// between the press and the release of the next click, and what it added would move the call from under the pointer.
	p.exec(`addEventListener('click', ({target}) => globalThis.drawn = target.closest('details').lastChild.textContent, {once: true})`)
	p.click(".reasoning summary")
	require.Equal(t, attack, eval[string](p, `drawn`))
	p.click(".call summary")
	for _, selector := range []string{"h1", ".session", ".bubble", ".reasoning", ".gist", ".card > .fold-body > .verbatim:last-child"} {
		p.sees(selector, attack)
	}
	p.sees(".reply .prose", "<img src=x onerror=alert(1)><b>bold go (javascript:alert(1))")
	p.sees(".prose a", "pixel")
	p.click(".rows .thumbnail")
	p.sees(".lightbox p", attack)
	require.Zero(t, eval[int](p, `document.querySelectorAll('b, [onerror], [href^=javascript], .prose img').length`))
}

func TestRepliesStreamAsMarkdown(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	p := s.open(session)
	call.Text("a false start")
	p.sees(".reply", "a false start")
	call.Fail(503, "overloaded")
	p.sees(".note.warning", "overloaded")
	p.sees(".reply")

	call = s.model.Next()
	call.Text("Run **this**:\n\n```sh\n")
	p.sees(".reply strong", "this")
	call.Text("echo <ok>\n```")
	call.Usage(messages.Usage{InputTokens: 1_200_000, OutputTokens: 300_000})
	call.Finish()
	p.sees(".usage", "1.5M tokens")
	p.sees(".code pre", "echo <ok>")
	p.click(".code .do-copy")
	p.click("#draft")
	p.press("v", ctrl, "paste")
	p.seesDraft("echo <ok>\n", 0)
}

func TestWhatGoesWrongIsShown(t *testing.T) {
	s := newScene(t, mock.Options{TextOnly: true, Handler: parrot.Handler})
	g := s.gate()
	session := s.host.NewSession()
	p := s.open(session)
	p.attach(1)
	p.submit("see?")
	p.sees(".reply", "re: ")
	p.await(`probe.texts('.note.warning').some(text => text.includes('did not get some images'))`)
	p.click("header .do-timeline")
	p.click(".line[data-kind=model][data-tone=warning]:last-child")
	p.sees(".detail .note.warning", "did not get some images")
	p.seesImages(".detail", 1)
	p.click("header .do-chat")

	aside := session.AwaitIdle()
	aside.Error = "its log is damaged"
	g.on(session.ID, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, toJSON(aside)) })
	p.reload()
	p.sees(".banner", "its log is damaged")
}

func TestForkRenameAndDelete(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	session.Ask(harness.Text("one"))
	session.Ask(harness.Text("two"))
	p := s.open(session)
	p.click(".reply .do-fork")
	p.sees(".note", "This fork begins here")
	p.sees(".reply", "re: one")

	p.sees("h1", "Fork of one")

	p.click("header .do-edit")
	p.submit("  ")
	p.sees("dialog input:invalid", "")
	p.submit(strings.Repeat("long ", 300))
	p.sees("dialog .problem", "the limit is")
	p.await(`probe.all('dialog input')[0].value.length > 1000`)
	p.erase()
	p.submit("another way")
	p.sees(".session", "another way", "one")
	p.click("header .do-trash")
	p.click("dialog .danger")
	p.sees(".session", "one")
	p.sees("h1", "New session")
	p.sees(".toast")
}

func TestQuestionsOfAChildShowOnItsRoot(t *testing.T) {
	s := newScene(t, mock.Options{})
	root := s.host.NewSession(messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "camera"}}})
	p := s.open(root)
	_, err := s.host.StartSubagent(s.host.Context(), root.ID, messages.SubagentRequest{Label: "scout", Content: []messages.Part{harness.Text("go")}})
	require.NoError(t, err)
	call := s.model.Next()
	call.Tool("ask_user_question", `{"question":"Which way?","options":["North","South"]}`)
	call.Finish()
	p.sees(".question h2 a", "scout")
	p.reload()
	p.sees("[data-status=waiting]", "", "")
	p.click(".options button:last-child")
	call = s.model.Next()
	require.Equal(t, "South", call.LastText())
	p.sees(".question")
	p.sees("#draft:focus", "")

	// Stop reaches the child although the root is idle.
	p.click(".do-stop")
	call.WaitClosed()
	p.sees(".do-stop")
}

func TestApprovalAndToolQuestions(t *testing.T) {
	s := newScene(t, mock.Options{})
	session := s.host.NewSession(messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "camera"}}})
	// In plan mode, a tool that is not read-only asks first.
	session.Run("/plan take a picture")
	p := s.open(session)
	shoot := func(call *mock.Call) {
		call.Tool("camera", `{"id":12345678901234567890}`)
		call.Finish()
		p.sees(".question[data-kind=approval]", "12345678901234567890")
	}
	shoot(s.model.Next())
	p.click(".question textarea")
	p.submit("too dark")
	call := s.model.Next()
	require.Contains(t, call.LastText(), "too dark")
	p.sees(".question")

	shoot(call)
	p.click(".question .primary")
	p.click(".question[data-kind=tool] textarea")
	p.do(chromedp.SetUploadFiles(chromedp.CSS(".question [type=file]"), []string{photoFile(t, 1)}))
	p.submit("here")
	requirePhotos(t, s.model.Next().Images(), 1)
	p.seesImages(".call[data-outcome=done]", 1)
}

func TestReadingEarlierMessagesIsNotDisturbed(t *testing.T) {
	s := newScene(t, parrot)
	g := s.gate()
	session := s.host.NewSession()
	for i := range 50 {
		session.Ask(harness.Text(fmt.Sprintf("message %d.", i)))
	}
	p := s.open(session)
	const atEnd = `(t => t.scrollHeight - t.scrollTop - t.clientHeight < 2)(probe.all('.transcript')[0])`
	p.await(`probe.all('.person').length === 20 && ` + atEnd)
	require.Equal(t, 1, g.count("markdown"))

	const place = `reading.getBoundingClientRect().top`
	before := eval[float64](p, `probe.all('.transcript')[0].scrollTop = 0; globalThis.reading = probe.all('.person')[0]; `+place)
	p.await(`probe.all('.person').length === 40`)
	session.Ask(harness.Text(strings.Repeat("news\n", 30)))
	p.sees(".reply:last-child p", "news")
	require.InDelta(t, before, eval[float64](p, place), 1)

	p.click(".do-down")
	session.Ask(harness.Text("more news"))
	p.sees(".reply:last-child p", "more news")
	p.await(atEnd)
}

func TestListPagesAsItIsScrolled(t *testing.T) {
	s := newScene(t, parrot)
	for range 70 {
		s.host.NewSession()
	}
	p := s.open(nil)
	p.await(`probe.all('.session').length === 50`)
	p.exec(`probe.all('.sessions')[0].scrollTop = 1e6`)
	p.await(`probe.all('.session').length === 70 && !probe.all('.more').length`)
}

func TestChineseFollowsTheBrowser(t *testing.T) {
	s := newScene(t, parrot)
	p := s.open(nil)
	p.useChinese()
	p.reload()
	p.sees("h1", "新建会话")
	p.attach(1)
	p.submit("/compact")
	p.seesRefusal("/compact 不接受图片")
	p.erase()
	p.pick(writeFile(t, "broken.png", mock.PNG(1)[:20]))
	p.submit("看看")
	p.sees(".refusal", "图片已损坏")
	p.inspect("chinese")
}
