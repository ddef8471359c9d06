// Package browser tests the page in real Chromium, and its main paths in Firefox, against the real binary.
//
// The browser reaches the host by a name that is not localhost, over plain
// HTTP/1.1, so the page has none of a secure context's APIs.
package browser

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

const (
	hostName = "troupe.test"
	// acmeToken is that of the tenant "acme".
	acmeToken = "the-token-of-acme"
)

var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	chromium.stop = func() {}
	harness.Main(m)
	chromium.stop()
}

// newProfile returns a browser profile of the test's own: cookies, storage and cache.
func newProfile(t testing.TB) context.Context {
	t.Helper()
	if testenv.Race {
		t.Skip("the race detector sees nothing of the page")
	}
	program := testenv.Program(t, "chromium")
	chromium.once.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server", true), chromedp.IgnoreCertErrors, chromedp.Flag("disable-component-update", true),
			// Each window would start processes for parts of its frame that no one sees.
			chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
			chromedp.Flag("host-resolver-rules", "MAP "+hostName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
		allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, closeBrowser := chromedp.NewContext(allocator)
		chromium.ctx, chromium.err = ctx, chromedp.Do(ctx)
		chromium.stop = func() {
			closeBrowser()
			free()
		}
	})
	require.NoError(t, chromium.err)
	ctx, cancel := chromedp.NewContext(chromium.ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx))
	return ctx
}

// scene is a host, its model and a browser. The default model is "main"; "blind" is text-only.
type scene struct {
	t       testing.TB
	host    *harness.Host
	model   *mock.Server
	profile context.Context
	url     string
	tabs    int
	// token, unless empty, is what the browser signs in with in place of the operator's.
	token string
}

// parrot answers each call with its last text.
var parrot = mock.Options{Handler: func(call *mock.Call) { call.Text("re: ", call.LastText()) }}

func newScene(t testing.TB, options mock.Options) *scene {
	t.Helper()
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	profile := newProfile(t)
	s := newHostScene(t, options)
	s.profile = profile
	return s
}

// newHostScene returns a scene without Chromium. It takes any further keys for the config's [server].
func newHostScene(t testing.TB, options mock.Options, server ...string) *scene {
	t.Helper()
	s := &scene{t: t, model: mock.New(t, options)}
	s.host = harness.New(t,
		`default_model = "main"`, fmt.Sprintf("[server]\nallowed_hosts = [%q]", hostName), strings.Join(server, "\n"),
		"[tenants.acme]", `token_env = "ACME"`, `models = ["main"]`, "daily_usd = 20",
		s.model.TOML("blind", mock.OpenAI), "images = false", s.model.TOML("main", mock.OpenAI), "images = true", "price = { input = 3, cached = 0.3, output = 15 }",
	)
	s.host.Env = append(s.host.Env, "ACME="+acmeToken)
	s.host.Start()
	s.url = byName(s.host.URL)
	return s
}

func byName(address string) string { return strings.Replace(address, "127.0.0.1", hostName, 1) }

// busy returns a session whose first turn waits for the returned call to end.
func (s *scene) busy() (*harness.Session, *mock.Call) {
	session := s.host.NewSession()
	session.Queue("first")
	return session, s.model.Next()
}

// gate stands between browser and host, to delay, fail and count requests.
type gate struct {
	host http.Handler

	mu     sync.Mutex
	rules  map[string]http.HandlerFunc
	counts map[string]int
}

// gate sends the tabs that are opened from now on through a gate.
func (s *scene) gate() *gate {
	g := &gate{host: s.host.Proxy(), rules: map[string]http.HandlerFunc{}, counts: map[string]int{}}
	server := httptest.NewServer(g)
	s.t.Cleanup(server.Close)
	s.url = byName(server.URL)
	return g
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	last := filepath.Base(r.URL.Path)
	g.mu.Lock()
	rule := g.rules[last]
	g.counts[last]++
	g.mu.Unlock()
	if rule == nil {
		rule = g.host.ServeHTTP
	}
	rule(w, r)
}

// on takes the requests whose path has a given last element. A nil rule lets them through again.
func (g *gate) on(last string, rule http.HandlerFunc) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rules[last] = rule
}

// holdPrompts keeps prompts from the host until release is called.
func (g *gate) holdPrompts(t testing.TB) (release func()) {
	held, release := context.WithCancel(t.Context())
	g.on("prompt", func(w http.ResponseWriter, r *http.Request) {
		<-held.Done()
		g.host.ServeHTTP(w, r)
	})
	return release
}

func (g *gate) count(last string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.counts[last]
}

// photo returns the nth of a series of landscapes. Admission keeps them byte for byte.
func photo(n int) []byte {
	picture := image.NewRGBA(image.Rect(0, 0, 480, 360))
	for y := range 360 {
		for x := range 480 {
			shade := color.RGBA{uint8(90 + 35*(n%4) + y/6), uint8(150 + y/5), uint8(235 - y/4*(n%3)), 255}
			if math.Hypot(float64(x-140-60*(n%4)), float64(y-110)) < 34 {
				shade = color.RGBA{255, 244, 205, 255}
			}
			for hill := range 3 {
				if float64(y) > float64(200+45*hill)+26*math.Sin(float64(x)/float64(70+20*hill)+float64(n+2*hill)) {
					shade = color.RGBA{uint8(95 - 30*hill), uint8(140 - 28*hill), uint8(150 - 35*hill), 255}
				}
			}
			picture.SetRGBA(x, y, shade)
		}
	}
	var data bytes.Buffer
	_ = jpeg.Encode(&data, picture, nil)
	return data.Bytes()
}

func writeFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func photoFile(t testing.TB, n int) string {
	t.Helper()
	return writeFile(t, fmt.Sprintf("photo-%d.jpg", n), photo(n))
}

// requirePhotos requires a model to have got exactly these photos, in order.
func requirePhotos(t testing.TB, images []mock.Image, numbers ...int) {
	t.Helper()
	require.Len(t, images, len(numbers))
	for i, n := range numbers {
		require.True(t, bytes.Equal(photo(n), images[i].Data), "image %d is not photo %d", i, n)
	}
}

// accepted lists the text of each message that a session has accepted.
func accepted(session *harness.Session) []string {
	var texts []string
	for _, item := range harness.Logged[*messages.InboxAdded](session) {
		texts = append(texts, messages.TextOf(item.Content))
	}
	return texts
}
