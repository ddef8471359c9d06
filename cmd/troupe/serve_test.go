package main

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/config"
	"troupe/tests/mock"
	"troupe/troupetest"
)

// served is `troupe serve`, run in this process on the folder dir.
type served struct {
	t       *testing.T
	dir     string
	signals chan os.Signal
	// lines is its output, which closes once err is set.
	lines chan map[string]any
	err   error

	url, token string
	roots      *x509.CertPool
}

func launch(t *testing.T, dir, settings string) *served {
	t.Helper()
	s := &served{t: t, dir: dir, signals: make(chan os.Signal, 4), lines: make(chan map[string]any, 1000)}
	s.write("troupe.toml", settings)
	command := &serveCommand{Data: filepath.Join(dir, "data"), Listen: "127.0.0.1:0", configFlags: configFlags{Config: filepath.Join(dir, "troupe.toml")}}
	output, input := io.Pipe()
	go func() {
		s.err = (&service{serveCommand: command, stdout: input, stderr: input}).run(context.Background(), s.signals)
		_ = input.Close()
	}()
	go func() {
		defer close(s.lines)
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			var line map[string]any
			assert.NoError(t, json.Unmarshal(scanner.Bytes(), &line), "all output is JSON")
			assert.NotRegexp(t, "code=|secret", scanner.Text())
			s.lines <- line
		}
	}()
	t.Cleanup(func() { _ = s.stop(syscall.SIGTERM, os.Interrupt) })
	return s
}

// up waits until the host listens, and finds it as a client would.
func (s *served) up() map[string]any {
	s.t.Helper()
	line := s.logs("listening")
	s.url, s.token = s.read(config.AddressFile), s.read(config.TokenFile)
	require.Equal(s.t, s.url, line["url"])
	return line
}

func (s *served) logs(message string) map[string]any {
	s.t.Helper()
	for {
		select {
		case line, open := <-s.lines:
			if !open {
				require.FailNow(s.t, "the host ended", "%v", s.err)
			}
			if strings.HasPrefix(line["message"].(string), message) {
				return line
			}
		case <-time.After(time.Minute):
			require.FailNow(s.t, "the host never logged "+message)
		}
	}
}

func (s *served) stop(signals ...os.Signal) error {
	for _, signal := range signals {
		s.signals <- signal
	}
	for line := range s.lines {
		s.t.Log(line)
	}
	return s.err
}

func (s *served) write(name, text string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *served) read(name string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, "data", name))
	require.NoError(s.t, err)
	return strings.TrimSpace(string(text))
}

func (s *served) request(token, method, url, body string) (int, map[string]any) {
	s.t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: s.roots}}
	response, err := transport.RoundTrip(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	var answer map[string]any
	_ = json.NewDecoder(response.Body).Decode(&answer)
	return response.StatusCode, answer
}

func (s *served) status(token, path string) int {
	s.t.Helper()
	status, _ := s.request(token, http.MethodGet, s.url+path, "")
	return status
}

func (s *served) startTurn() {
	s.t.Helper()
	_, session := s.request(s.token, http.MethodPost, s.url+"/v1/sessions", "")
	status, _ := s.request(s.token, http.MethodPost, s.url+"/v1/sessions/"+session["id"].(string)+"/prompt", `{"content":[{"type":"text","text":"a secret"}]}`)
	require.Equal(s.t, http.StatusAccepted, status)
}

// writeCertificate makes a new one in dir, and returns a pool that trusts it alone.
func writeCertificate(t *testing.T, dir string) *x509.CertPool {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cert.pem"), text, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return roots
}

func TestServeDrainsThenResumes(t *testing.T) {
	t.Setenv(config.TokenEnv, "")
	model, dir := mock.New(t, mock.Options{}), t.TempDir()
	settings := model.TOML("main", mock.OpenAI) + "\n[server]\ndrain = '1h'\n[log]\nlevel = 'debug'"
	s := launch(t, dir, settings)
	s.up()
	assert.ErrorContains(t, launch(t, dir, settings).stop(), "another process is using the data folder")
	assert.Equal(t, s.url, s.read(config.AddressFile))

	s.startTurn()
	finishing := model.Next()
	s.signals <- syscall.SIGTERM
	require.Eventually(t, func() bool { return s.status("", "/readyz") == http.StatusServiceUnavailable }, time.Minute, time.Millisecond)
	finishing.Reply("in time")
	require.NoError(t, s.stop())
	assert.NoFileExists(t, filepath.Join(dir, "data", config.AddressFile))

	token := s.token
	s = launch(t, dir, settings)
	s.up()
	assert.Equal(t, token, s.token)
	s.startTurn()
	cut := model.Next()
	require.NoError(t, s.stop(syscall.SIGTERM, os.Interrupt))
	cut.WaitClosed()

	launch(t, dir, settings).up()
	model.Next().Reply("resumed")
	assert.Equal(t, 3, model.Count())
}

func TestServeReloadsTokensAndCertificate(t *testing.T) {
	t.Setenv(config.TokenEnv, "")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "acme"), []byte("first-secret\r\n"), 0o600))
	roots := writeCertificate(t, dir)
	s := launch(t, dir, `
		[server]
		tls_cert = "cert.pem"
		tls_key = "key.pem"
		metrics_listen = "127.0.0.1:0"
		[tenants.acme]
		token_file = "acme"`)
	s.roots = roots
	scraped, _ := s.request("", http.MethodGet, "http://"+s.up()["metrics"].(string)+"/metrics", "")
	assert.Equal(t, http.StatusOK, scraped)
	assert.Contains(t, s.url, "https://127.0.0.1:")
	assert.Equal(t, http.StatusForbidden, s.status("first-secret", "/metrics"))

	s.write("acme", "second-secret")
	s.write("key.pem", "half written")
	s.signals <- syscall.SIGHUP
	assert.Contains(t, s.logs("reloading failed")["error"], "troupe.toml:3: server.tls_cert")
	assert.Equal(t, http.StatusOK, s.status("first-secret", "/v1/models"))

	s.roots = writeCertificate(t, dir)
	require.NoError(t, os.Remove(filepath.Join(dir, "data", config.TokenFile)))
	s.signals <- syscall.SIGHUP
	s.logs("reloaded")
	for token, want := range map[string]int{"first-secret": 401, "second-secret": 200, s.token: 401, s.read(config.TokenFile): 200} {
		assert.Equal(t, want, s.status(token, "/v1/models"))
	}
}

func TestServeStartsWithoutItsMCPServer(t *testing.T) {
	t.Setenv(config.TokenEnv, "")
	s := launch(t, t.TempDir(), "[mcp.gone]\ncommand = ['./no-such-program']")
	assert.Equal(t, "gone", s.logs("MCP server did not connect")["mcp"])
	s.up()
	s.startTurn()
}

func TestServeRefusesAShortTokenInPublic(t *testing.T) {
	t.Setenv(config.TokenEnv, "short")
	s := &service{serveCommand: &serveCommand{Data: t.TempDir()}, settings: &config.Config{}, listeners: &listeners{public: true}}
	s.host = troupetest.Open(t, troupe.Options{})
	_, err := s.newServer()
	assert.ErrorContains(t, err, "a token needs 16 characters")
}
