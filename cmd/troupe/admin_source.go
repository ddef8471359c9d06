package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"troupe"
	"troupe/client"
	"troupe/internal/config"
	"troupe/internal/store/archive"
	"troupe/internal/store/badger"
	"troupe/messages"
)

// source is a host's data: a store that this process opens, or a host that runs.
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
		if !badger.Holds(f.Data) {
			return nil, fmt.Errorf("%s holds no sessions; name a host's folder with --data, its database with --config, or its URL with --server", f.Data)
		}
	}
	return stored{options}, nil
}

func (f sourceFlags) connect() (source, error) {
	host, err := f.target().Connect()
	return remote{host}, err
}

// stored opens its folder or database for each call, since a verification must not open a folder as a host does.
type stored struct{ options troupe.Options }

func (s stored) with(use func(*troupe.Storage) error) error {
	storage, err := troupe.OpenStorage(s.options)
	if err != nil {
		return err
	}
	return errors.Join(use(storage), storage.Close())
}

func (s stored) Backup(ctx context.Context, w io.Writer, progress func(troupe.Progress)) error {
	return s.with(func(storage *troupe.Storage) error { return storage.Backup(ctx, w, progress) })
}

func (s stored) Verify(ctx context.Context) (report troupe.Report, err error) {
	if s.options.Backend == nil {
		return troupe.VerifyFolder(ctx, s.options.Dir)
	}
	err = s.with(func(storage *troupe.Storage) error {
		report, err = storage.Verify(ctx)
		return err
	})
	return report, err
}

func (s stored) Export(ctx context.Context, w io.Writer, tenant, id string) error {
	return s.with(func(storage *troupe.Storage) error {
		return storage.Export(ctx, w, cmp.Or(tenant, messages.Operator), id)
	})
}

func (stored) Close() error { return nil }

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
