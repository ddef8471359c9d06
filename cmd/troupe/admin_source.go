package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"troupe"
	"troupe/client"
	"troupe/internal/config"
	"troupe/internal/store/archive"
	"troupe/messages"
)

// formatFile marks a folder that the embedded store has written.
const formatFile = "FORMAT"

// source is a host's data: a store that this process has open, or a host that runs.
type source interface {
	Backup(ctx context.Context, w io.Writer, progress func(troupe.Progress)) error
	Verify(ctx context.Context) (troupe.Report, error)
	// Export takes "" for the caller's own tenant.
	Export(ctx context.Context, w io.Writer, tenant, id string) error
	Close() error
}

type databaseFlags struct {
	Config string `help:"A host's config. If it has [cluster], its database takes the folder's place." type:"path" env:"TROUPE_CONFIG" placeholder:"FILE"`
}

func (f databaseFlags) storeOptions(dir string) (troupe.Options, error) {
	settings, err := configFlags{Config: f.Config}.load()
	if err != nil {
		return troupe.Options{}, err
	}
	return troupe.Options{Dir: dir, PostgresURL: settings.Host.PostgresURL}, nil
}

type sourceFlags struct {
	hostFlags
	databaseFlags
}

func (f sourceFlags) with(ctx context.Context, use func(context.Context, source) error) error {
	return untilSignal(ctx, func(ctx context.Context) error {
		from, err := f.open()
		if err != nil {
			return err
		}
		return errors.Join(use(ctx, from), from.Close())
	})
}

func (f sourceFlags) open() (source, error) {
	if f.Server != "" {
		return f.namedHost()
	}
	options, err := f.storeOptions(f.Data)
	if err != nil {
		return nil, err
	}
	if options.PostgresURL == "" {
		if config.AddressIsCurrent(f.Data) {
			return f.folderHost()
		}
		// Opening would make a store, and a mistyped folder would pass for an empty host.
		if _, err := os.Stat(filepath.Join(f.Data, formatFile)); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s holds no sessions; name a host's folder with --data, its database with --config, or its URL with --server", f.Data)
		}
	}
	storage, err := troupe.OpenStorage(options)
	if err != nil {
		return nil, err
	}
	return stored{storage}, nil
}

func (f sourceFlags) namedHost() (source, error) {
	token := strings.TrimSpace(os.Getenv(config.TokenEnv))
	if token == "" {
		return nil, fmt.Errorf("--server needs the host's token in %s", config.TokenEnv)
	}
	return newRemote(strings.TrimRight(f.Server, "/"), token, http.ProxyFromEnvironment), nil
}

func (f sourceFlags) folderHost() (source, error) {
	address, err := os.ReadFile(filepath.Join(f.Data, config.AddressFile))
	if err != nil {
		return nil, err
	}
	kept, _ := os.ReadFile(filepath.Join(f.Data, config.TokenFile))
	token := strings.TrimSpace(cmp.Or(os.Getenv(config.TokenEnv), string(kept)))
	if token == "" {
		return nil, fmt.Errorf("set %s to the token of the host that runs on %s", config.TokenEnv, f.Data)
	}
	return newRemote(strings.TrimSpace(string(address)), token, nil), nil
}

type stored struct{ *troupe.Storage }

func (s stored) Export(ctx context.Context, w io.Writer, tenant, id string) error {
	return s.Storage.Export(ctx, w, cmp.Or(tenant, messages.Operator), id)
}

type remote struct{ host *client.Client }

func newRemote(address, token string, proxy func(*http.Request) (*url.URL, error)) remote {
	host := client.New(address, token)
	host.HTTP.Transport.(*http.Transport).Proxy = proxy
	host.HTTP.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return remote{host}
}

var errBrokenOff = errors.New("the host broke off its answer; its log says why")

func (r remote) download(ctx context.Context, path string, read func(io.Reader) error) error {
	response, err := r.host.Open(ctx, http.MethodGet, path, "*/*", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err = read(response.Body); errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, archive.ErrCutShort) {
		return errBrokenOff
	}
	return err
}

// Backup checks the archive as it passes, which also tells how far it has come.
func (r remote) Backup(ctx context.Context, w io.Writer, progress func(troupe.Progress)) error {
	return r.download(ctx, "/admin/backup", func(body io.Reader) error {
		return troupe.CheckBackup(ctx, io.TeeReader(body, w), progress)
	})
}

func (r remote) Verify(ctx context.Context) (troupe.Report, error) {
	return client.Call[troupe.Report](ctx, r.host, http.MethodGet, "/admin/verify", nil)
}

func (r remote) Export(ctx context.Context, w io.Writer, tenant, id string) error {
	return r.download(ctx, "/v1/sessions/"+url.PathEscape(id)+"/export?tenant="+url.QueryEscape(tenant), func(body io.Reader) error {
		_, err := io.Copy(w, body)
		return err
	})
}

func (r remote) Close() error {
	r.host.HTTP.CloseIdleConnections()
	return nil
}
