package troupe

import (
	"context"
	"errors"
	"io"

	"troupe/internal/store"
	"troupe/internal/store/archive"
	"troupe/internal/store/badger"
	"troupe/internal/verify"
	"troupe/messages"
)

// ErrDamaged is in the error of [Open], [OpenStorage] and a backup that meets damaged data.
// A request that meets it is refused with [messages.HostDamaged].
var ErrDamaged = store.ErrDamaged

// Salvaged says what [Salvage] kept and what it could not.
type Salvaged = messages.Salvaged

// VerifyFolder is [Storage.Verify] for a data folder on which no host runs. It works
// however damaged the folder is, and changes no byte of it.
func VerifyFolder(ctx context.Context, dir string) (Report, error) {
	db, err := badger.Inspect(ctx, badger.Config{Dir: dir})
	if err != nil {
		return Report{}, err
	}
	report, err := verify.Store(ctx, db)
	return report, errors.Join(err, db.Close())
}

// Salvage writes a backup of the sessions that are whole in a damaged data folder,
// for [Storage.Restore]. It changes no byte of the folder, on which no host may run.
// It calls progress as [Storage.Backup] does.
func Salvage(ctx context.Context, dir string, w io.Writer, progress func(Progress)) (_ Salvaged, err error) {
	db, err := badger.Inspect(ctx, badger.Config{Dir: dir})
	if err != nil {
		return Salvaged{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	whole, err := verify.PlanSalvage(ctx, db)
	if err != nil {
		return Salvaged{}, err
	}
	err = archive.Write(ctx, w, whole, progress)
	return whole.Report, err
}
