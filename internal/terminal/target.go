package terminal

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"troupe/client"
	"troupe/internal/config"
	"troupe/messages"
)

// Target says where a host is.
type Target struct {
	// Server is the host's URL. Without one, the host is the one that runs on Dir.
	Server string
	Dir    string
	// Token is empty for the one in Dir.
	Token string
	// Tenant, unless empty, is the one that the operator acts as.
	Tenant string
}

// Connect finds the host and returns a client for it. It sends no request.
func (t Target) Connect() (*client.Client, error) { return t.locate(t.httpClient()) }

func (t Target) httpClient() *http.Client {
	via := client.New("", "").HTTP
	if t.Server == "" || t.Token == "" {
		// The folder's host is on this machine, and a proxy would see its token.
		via.Transport.(*http.Transport).Proxy = nil
	}
	return via
}

// locate returns a client for the host's present address and token.
func (t Target) locate(via *http.Client) (*client.Client, error) {
	host := &client.Client{URL: strings.TrimRight(t.Server, "/"), Token: strings.TrimSpace(t.Token), Tenant: t.Tenant, HTTP: via}
	if t.Server != "" {
		parsed, err := url.Parse(host.URL)
		if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
			return nil, fmt.Errorf("--server must be a URL, such as http://%s", config.DefaultListen)
		}
		if host.Token != "" {
			return host, nil
		}
	}
	address, err := t.read(config.AddressFile)
	switch {
	case t.Server != "" && address != host.URL:
		return nil, fmt.Errorf("set %s to the token of %s; the one in %s is only for the host that runs there", config.TokenEnv, host.URL, t.Dir)
	case errors.Is(err, fs.ErrNotExist) || err == nil && !config.AddressIsCurrent(t.Dir):
		return nil, t.noHost()
	case err != nil:
		return nil, err
	}
	host.URL = address
	if host.Token != "" {
		return host, nil
	}
	host.Token, err = t.read(config.TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s holds no token; set %s to the one that its host was started with", t.Dir, config.TokenEnv)
	}
	return host, err
}

func (t Target) read(name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(t.Dir, name))
	return strings.TrimSpace(string(text)), err
}

func unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

func (t Target) noHost() error {
	start := "troupe serve"
	if t.Dir != config.DefaultDataDir() {
		start += " --data " + t.Dir
	}
	return fmt.Errorf("no host runs on %s; start one with %q, or name one with --data or --server", t.Dir, start)
}

// explain adds what to do to the errors of a wrong target.
func (t Target) explain(err error) error {
	switch {
	case unreachable(err):
		return fmt.Errorf("no host answers at %s: %w", t.Server, errors.Unwrap(err))
	case messages.CodeOf(err) != messages.RequestUnauthorized:
		return err
	case t.Token != "":
		return fmt.Errorf("the host refused the token in %s; correct it or, for a host on this machine, unset it", config.TokenEnv)
	default:
		return fmt.Errorf("the host refused the token in %s; set %s to the one that it was started with", t.Dir, config.TokenEnv)
	}
}
