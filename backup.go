package troupe

import (
	"context"
	"errors"
	"io"

	"troupe/internal/export"
	"troupe/internal/store"
	"troupe/internal/store/archive"
	"troupe/internal/verify"
	"troupe/messages"
	"troupe/metrics"
)

type (
	// Progress says how far a backup or a restore has come.
	Progress = archive.Progress
	// Report is the result of a verification.
	Report = messages.Report
	// Finding is one thing that is wrong with a session.
	Finding = messages.Finding
)

// Storage is a host's data without the host: opening it resumes no session.
type Storage struct{ db store.Store }

// OpenStorage opens the folder or database that options name, and makes it if it
// is missing. A folder that a host has open is refused; a database may be in use,
// so one of an earlier version is refused rather than migrated.
func OpenStorage(options Options) (*Storage, error) {
	if options.Backend != nil && options.Backend.OpenBeside != nil {
		options.Backend = &Backend{OpenStore: options.Backend.OpenBeside}
	}
	db, err := options.openStore(metrics.New())
	if err != nil {
		return nil, err
	}
	return &Storage{db}, nil
}

// Close lets go of the folder or database.
func (s *Storage) Close() error { return s.db.Close() }

// Backup writes every tenant's sessions and images as one moment left them. It
// calls progress, unless that is nil, about once per MiB and at the end. What it
// has written before an error, [Storage.Restore] refuses.
func (s *Storage) Backup(ctx context.Context, w io.Writer, progress func(Progress)) error {
	return archive.Write(ctx, w, s.db, progress)
}

// Restore loads a backup of either kind of store. The storage must be empty and
// have no host, and stays empty if the backup is cut short or damaged.
func (s *Storage) Restore(ctx context.Context, r io.Reader, progress func(Progress)) error {
	return archive.Restore(ctx, r, s.db, progress)
}

// Backup is [Storage.Backup] while the host goes on serving.
func (h *Host) Backup(ctx context.Context, w io.Writer, progress func(Progress)) error {
	err := archive.Write(ctx, w, h.store, progress)
	if err == nil {
		h.Metrics().LastBackup.SetToCurrentTime()
	}
	return err
}

// CheckBackup reads a backup to its end, and returns what [Storage.Restore] would refuse it for.
func CheckBackup(ctx context.Context, r io.Reader, progress func(Progress)) error {
	return archive.Check(ctx, r, progress)
}

// Verify replays every log, and holds all that is derived from it against the
// result: head, snapshot, citations and place in its tree. It also hashes every
// cited image. It changes nothing. An error means that it could not finish.
func (s *Storage) Verify(ctx context.Context) (Report, error) { return verify.Store(ctx, s.db) }

// Verify is [Storage.Verify] while the host goes on serving.
func (h *Host) Verify(ctx context.Context) (Report, error) { return verify.Store(ctx, h.store) }

// Export writes a session and its descendants as a ZIP archive. Each has a folder,
// named by its id, with session.json and events.jsonl; images holds what they
// cite, named by hash. If any of that is lost, it fails before it writes anything.
func (s *Storage) Export(ctx context.Context, w io.Writer, tenant, id string) error {
	var e *export.Export
	top, err := store.Head{}, store.ErrNotFound
	if messages.IsSessionID(id) {
		top, err = s.db.Head(ctx, messages.Key{Tenant: tenant, ID: id})
	}
	if err == nil {
		e, err = export.Prepare(ctx, s.db, top)
	}
	if errors.Is(err, store.ErrNotFound) {
		return messages.Errorf(messages.SessionNotFound, "the tenant %.80q has no session %.80q", tenant, id)
	}
	if err != nil {
		return err
	}
	return e.Write(ctx, w)
}

// Export is [Storage.Export] for one of the tenant's sessions. It may also return w's error.
func (t *Tenant) Export(ctx context.Context, w io.Writer, id string) error {
	top, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return err
	}
	e, err := export.Prepare(ctx, t.host.store, top)
	if err != nil {
		return t.refuse(id, err)
	}
	return e.Write(ctx, w)
}
