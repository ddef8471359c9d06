package troupe

import (
	"context"
	"io"

	"troupe/internal/store"
	"troupe/internal/store/archive"
	"troupe/metrics"
)

// Progress says how far a backup or a restore has come.
type Progress = archive.Progress

// Storage is a host's data without the host: opening it resumes no session.
type Storage struct{ db store.Store }

// OpenStorage opens the folder or database that options name, and makes it if it
// is missing. A folder that a host has open is refused; a database may be in use.
func OpenStorage(options Options) (*Storage, error) {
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
	err := h.storage().Backup(ctx, w, progress)
	if err == nil {
		h.Metrics().LastBackup.SetToCurrentTime()
	}
	return err
}

// CheckBackup reads a backup to its end, and returns what [Storage.Restore] would refuse it for.
func CheckBackup(ctx context.Context, r io.Reader, progress func(Progress)) error {
	return archive.Check(ctx, r, progress)
}

func (t *Tenant) storage() *Storage { return &Storage{t.tree.Store} }
