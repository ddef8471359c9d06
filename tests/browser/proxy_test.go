package browser

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// behindNginx puts nginx, with the config of docs/web.md and any further directives, in
// front of the host. It returns a client that goes through it, as tabs will from now on.
func (s *scene) behindNginx(directives string) *client.Client {
	t := s.t
	program := testenv.Program(t, "nginx")
	doc, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "web.md"))
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(doc)
	require.NotNil(t, block)

	donor := httptest.NewTLSServer(nil)
	donor.Close()
	address := fmt.Sprintf("127.0.0.1:%d", testenv.FreePort(t))
	certificate, key := writeCertificate(t, donor.TLS.Certificates[0])
	site := strings.NewReplacer(
		"listen 443", "listen "+address, "troupe.example.com", hostName, "http://127.0.0.1:7411", s.host.URL,
		"/etc/ssl/troupe/fullchain.pem", certificate, "/etc/ssl/troupe/privkey.pem", key,
	).Replace(string(block[1]))
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		directives += fmt.Sprintf("%s_temp_path %[1]s;", kind)
	}
	config := writeFile(t, "nginx.conf", fmt.Appendf(nil, "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; %s\n%s}", directives, site))
	nginx := exec.Command(program, "-p", filepath.Dir(config), "-c", config, "-e", "stderr")
	nginx.Stderr = t.Output()
	require.NoError(t, nginx.Start())
	t.Cleanup(func() {
		_ = nginx.Process.Kill()
		_ = nginx.Wait()
	})

	api := client.New("https://"+address, harness.Token)
	api.HTTP = donor.Client()
	require.Eventually(t, func() bool {
		_, err := api.Bytes(t.Context(), http.MethodGet, "/healthz", nil)
		return err == nil
	}, patience, 20*time.Millisecond)
	s.url = byName(api.URL)
	return api
}

func writeCertificate(t testing.TB, pair tls.Certificate) (certificate, key string) {
	private, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	return writeFile(t, "certificate.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		writeFile(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func TestThePageBehindNginx(t *testing.T) {
	s := newScene(t, mock.Options{})
	s.behindNginx("")
	p := s.open(nil)
	require.True(t, eval[bool](p, `isSecureContext`))
	p.attach(1)
	// nginx takes 1 MiB unless it is told otherwise.
	p.pick(writeFile(t, "large.jpg", append(photo(2), make([]byte, 2<<20)...)))
	p.submit("through the proxy")
	call := s.model.Next()
	require.Len(t, call.Images(), 2)
	call.Text("still **streaming**")
	p.sees(".reply strong", "streaming")
	p.seesImages(".rows", 2)
	p.sees(".session [data-status=running]", "")
	p.sees(".banner:not(:empty)")
}

func TestAWaitOutlastsTheTimeOutOfNginx(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	s := newHostScene(t, mock.Options{Handler: func(call *mock.Call) {
		time.Sleep(timeout + time.Second) // The length of the turn is what is tested.
		call.Text("at last")
	}}, `write_timeout = "1s"`)
	api := s.behindNginx(fmt.Sprintf("proxy_read_timeout %s;", timeout))
	answer, err := api.Ask(t.Context(), s.host.NewSession().ID, "take your time")
	require.NoError(t, err)
	require.Equal(t, "at last", answer.Text)
}

func TestMainPathsInFirefox(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector sees nothing of the page")
	}
	t.Parallel()
	firefox, node := testenv.Program(t, "firefox-esr"), testenv.Program(t, "node")
	testenv.NodeModule(t, "puppeteer-core")
	s := newHostScene(t, mock.Options{Handler: func(call *mock.Call) {
		switch text := call.LastText(); text {
		case "ask":
			call.Tool("ask_user_question", `{"question":"Which way?","options":["North"]}`)
		case "hang":
			call.Text("so far")
			<-call.Closed()
		default:
			call.Text(fmt.Sprintf("**re:** %s, with %d images", text, len(call.Last().Images())))
		}
	}})
	s.putAgent(messages.Agent{Name: "guide"})
	s.putAgent(messages.Agent{Name: "guide", System: "Be brief."})
	// "go test" caches a result until a file that the test itself opened has changed.
	const script = "firefox.mjs"
	require.FileExists(t, script)
	output, err := exec.CommandContext(t.Context(), node, script, firefox, s.behindNginx("").URL, harness.Token, photoFile(t, 1)).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
