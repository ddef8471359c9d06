package browser

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
)

func (s *scene) acme() *client.Client { return client.New(s.host.URL, acmeToken) }

// titles lists the sessions of a client's account, last created first.
func titles(t testing.TB, api *client.Client) (titles []string) {
	t.Helper()
	page, err := api.List(t.Context(), messages.ListRequest{})
	require.NoError(t, err)
	for _, session := range page.Sessions {
		titles = append(titles, session.Title)
	}
	return titles
}

func (p *tab) loseCookie() {
	p.t.Helper()
	p.exec(`await fetch('/v1/logout', {method: 'POST'})`)
}

// sendWithoutCookie loses the cookie and presses Enter in one task. Between two, any request
// that the page has under way could be refused, and put the sign-in in the composer's place.
func (p *tab) sendWithoutCookie() {
	p.t.Helper()
	p.exec(`const logout = new XMLHttpRequest();
		logout.open('POST', '/v1/logout', false);
		logout.send();
		document.querySelector('#draft').dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter', bubbles: true, cancelable: true}))`)
}

func TestWhatTheBrowserStoresBelongsToOneAccount(t *testing.T) {
	s := newScene(t, parrot)
	s.token = acmeToken
	p := s.open(nil)
	p.attach(1)
	p.write("a draft")
	p.await(`!probe.unsaved()`)
	p.sendWithoutCookie()
	signInAs := func(token, account string) {
		p.sees("#token:focus", "")
		loaded := p.nextLoad()
		p.submit(token)
		loaded()
		p.sees(".account", account)
	}
	signInAs(harness.Token, "operator")
	p.sees("#draft:focus", "")
	p.seesDraft("", 0)
	p.submit("the operator's own")
	p.sees(".reply", "re: the operator's own")
	require.Equal(t, []string{"the operator's own"}, titles(t, s.host.Client))

	p.write("unsent")
	p.sendWithoutCookie()
	signInAs(acmeToken, "acme")
	p.sees(".sessions [data-id]", "a draft")
	require.Equal(t, []string{"a draft"}, titles(t, s.acme()))
}

func TestATabActsOnlyForTheAccountThatItShows(t *testing.T) {
	s := newScene(t, parrot)
	s.token = acmeToken
	p := s.open(nil)
	p.sees(".account", "acme")
	p.setCookie(harness.Token)
	loaded := p.nextLoad()
	p.submit("for acme")
	loaded()
	p.sees(".account", "operator")
	require.Empty(t, titles(t, s.host.Client))

	// A sign-in in another tab reaches this one without a request of its own.
	p.loseCookie()
	other := s.newTab()
	other.do(chromedp.Navigate(s.url))
	other.sees("#token:focus", "")
	p.do(chromedp.Navigate(s.url + "/?again"))
	p.sees("#token", "")
	other.submit(acmeToken)
	p.sees(".account", "acme")
	p.sees(".sessions [data-id]", "for acme")
}

func TestNothingStaysOverTheSignInForm(t *testing.T) {
	s := newScene(t, parrot)
	s.token = acmeToken
	session, err := s.acme().Create(t.Context(), messages.CreateRequest{Title: "merger"})
	require.NoError(t, err)
	p := s.open(s.host.Session(session.ID))
	p.click("header .do-trash")
	p.sees("dialog", "merger")
	s.host.Env = append(s.host.Env, "ACME=a-new-token-for-acme")
	s.host.Crash()
	p.sees("#token", "")
	require.NotContains(t, eval[string](p, `document.documentElement.outerHTML`), "merger")
}

func TestTheChatReturnsAfterALostCookie(t *testing.T) {
	s := newScene(t, parrot)
	p := s.open(s.host.NewSession())
	p.write("still there?")
	p.sendWithoutCookie()
	p.sees("#token:focus", "")
	p.submit(harness.Token)
	p.sees(".reply", "re: still there?")
	p.sees("#token")
}

func TestAnImageIsNotCachedPastTheSignIn(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	session.Ask(harness.Image(photo(1)))
	p := s.open(session)
	p.do(chromedp.Navigate(fmt.Sprintf("%s/v1/sessions/%s/attachments/sha256:%x", s.url, session.ID, sha256.Sum256(photo(1)))))
	p.do(chromedp.Navigate(s.url + "/healthz"))
	p.loseCookie()
	loaded := p.nextLoad()
	p.exec(`setTimeout(() => history.back())`)
	loaded()
	require.Contains(t, eval[string](p, `document.body.innerText`), "request/unauthorized")
}

func TestDraftsFromBeforeAccountsGoToTheirOwner(t *testing.T) {
	s := newScene(t, parrot)
	own := s.host.NewSession()
	foreign, err := s.acme().Create(t.Context(), messages.CreateRequest{})
	require.NoError(t, err)
	p := s.open(own)
	for _, id := range []string{own.ID, foreign.ID} {
		p.exec(`localStorage.setItem(%s, '{"text":"from before","images":[]}')`, "troupe:draft:"+id)
	}
	p.reload()
	p.seesDraft("from before", 0)
	require.ElementsMatch(t, []string{"troupe/operator:draft:" + own.ID, "troupe:draft:" + foreign.ID}, eval[[]string](p, `Object.keys(localStorage)`))

	// The operator who acts as the tenant is not that owner.
	p.do(chromedp.Navigate(s.url + "/?tenant=acme#/s/" + foreign.ID))
	p.sees(".sessions [aria-current]", "")
	p.seesDraft("", 0)
	require.Contains(t, eval[[]string](p, `Object.keys(localStorage)`), "troupe:draft:"+foreign.ID)
}

func TestAFailedSignOutCanBeReadOnAPhone(t *testing.T) {
	s := newScene(t, parrot)
	p := s.open(nil)
	p.usePhone()
	s.host.Kill()
	p.click(".do-menu")
	p.click(".do-leave")
	p.click("dialog .danger")
	p.sees(".toast", "can’t be reached")
	p.aim(".toast p") // Nothing covers it.
}

func TestTheOperatorActsAsATenantAndNothingCrosses(t *testing.T) {
	s := newScene(t, parrot)
	s.host.NewSession(messages.CreateRequest{Title: "the operator's own"})
	p := s.open(nil)
	switchBy := func(selector, account string) {
		p.await(`!probe.unsaved()`)
		loaded := p.nextLoad()
		p.click(selector)
		loaded()
		p.sees(".account", account)
		p.sees("#draft:focus", "")
	}
	p.attach(1)
	p.write("the operator's draft")
	p.click(".account")
	p.sees(".choice", "operator", "acme")
	switchBy(".choice[value=acme]", "acme")
	p.sees(".acting", "acme")
	p.sees(".sessions .empty", "")
	p.seesDraft("", 0)

	// Requests, both sockets and images all go to the tenant.
	p.attach(2)
	p.submit("for acme")
	p.sees(".reply", "re: for acme")
	p.seesImages(".rows", 1)
	_, err := s.acme().Create(t.Context(), messages.CreateRequest{Title: "from its backend"})
	require.NoError(t, err)
	p.sees(".session", "from its backend", "for acme")
	p.glance("acting", "light")
	require.Equal(t, []string{"from its backend", "for acme"}, titles(t, s.acme()))
	require.Equal(t, []string{"the operator's own"}, titles(t, s.host.Client))
	p.click(".new")
	p.sees(".welcome", "")
	p.write("written as acme")
	switchBy(".acting button", "operator")
	p.seesDraft("the operator's draft", 1)
	p.sees(".session", "the operator's own")

	// The tenant itself gets neither draft, and no way to another tenant.
	p.setCookie(acmeToken)
	p.do(chromedp.Navigate(s.url + "/?tenant=operator"))
	p.sees("span.account", "acme")
	p.sees(".session", "from its backend", "for acme")
	p.seesDraft("", 0)
	require.Empty(t, eval[string](p, `location.search`))

	p.setCookie(harness.Token)
	p.do(chromedp.Navigate(s.url + "/?tenant=acme"))
	p.awaitReady()
	p.seesDraft("written as acme", 0)
	p.click(".do-leave")
	loaded := p.nextLoad()
	p.click("dialog .danger")
	loaded()
	require.Empty(t, eval[[]string](p, `Object.keys(localStorage)`))
}

func TestAMessageUnderWayKeepsToItsTenant(t *testing.T) {
	s := newScene(t, parrot)
	g := s.gate()
	p := s.open(nil)
	loads := func(script, account string) {
		loaded := p.nextLoad()
		p.exec(`setTimeout(() => ` + script + `)`)
		loaded()
		p.sees(".account", account)
		p.sees("#draft:focus", "")
	}
	loads(`location.assign('/?tenant=acme')`, "acme")
	g.on("sessions", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Query().Has("tenant") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		g.host.ServeHTTP(w, r)
	})
	p.submit("for acme")
	p.sees(".rows .trouble", "502")
	loads(`probe.all('.acting button')[0].click()`, "operator")
	g.on("sessions", nil)
	p.submit("for the operator")
	p.sees(".reply", "re: for the operator")
	require.Empty(t, titles(t, s.acme()))

	// Each entry of the history has its own tenant.
	p.exec(`setTimeout(() => history.back())`)
	// A page that the browser has kept loads a second time, so no one load can be awaited.
	// Either load may create the session, and the second then need not have it open.
	require.Eventually(t, func() bool {
		shown, _ := run(p, chromedp.Evaluate[bool](`probe.shows('.sessions [data-id]', ['for acme'])`))
		return shown
	}, patience, patience/300)
	p.sees(".acting", "acme")
	require.Equal(t, []string{"for acme"}, titles(t, s.acme()))
	require.Equal(t, []string{"for the operator"}, titles(t, s.host.Client))

	p.do(chromedp.Navigate(s.url + "/?tenant=<b>acmee"))
	p.sees(".acting :is(span, strong)", "<b>acmee", "no such tenant")
}
