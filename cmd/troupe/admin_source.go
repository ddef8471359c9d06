package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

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
	return troupe.Options{Dir: dir, Backend: settings.Host.Backend}, nil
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
		return f.connect()
	}
	options, err := f.storeOptions(f.Data)
	if err != nil {
		return nil, err
	}
	if options.Backend == nil {
		if config.AddressIsCurrent(f.Data) {
			return f.connect()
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

func (f sourceFlags) connect() (source, error) {
	host, err := f.target().Connect()
	return remote{host}, err
}

type stored struct{ *troupe.Storage }

func (s stored) Export(ctx context.Context, w io.Writer, tenant, id string) error {
	return s.Storage.Export(ctx, w, cmp.Or(tenant, messages.Operator), id)
}

type remote struct{ *client.Client }

var errBrokenOff = errors.New("the host broke off its answer; its log says why")

func explainBreak(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, archive.ErrCutShort) {
		return errBrokenOff
	}
	return err
}

// Backup checks the archive as it passes, which also gives the progress.
func (r remote) Backup(ctx context.Context, w io.Writer, progress func(troupe.Progress)) error {
	body, err := r.Client.Backup(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return explainBreak(troupe.CheckBackup(ctx, io.TeeReader(body, w), progress))
}

func (r remote) Export(ctx context.Context, w io.Writer, tenant, id string) error {
	body, err := r.Client.Export(ctx, id, tenant)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return explainBreak(err)
}

func (r remote) Close() error {
	r.HTTP.CloseIdleConnections()
	return nil
}
