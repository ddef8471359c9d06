package badger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"troupe/internal/store"
	"troupe/internal/store/badger/disk"
	"troupe/internal/store/badger/kv/files"
)

// Format is the version of the folder's layout and of every key and record in it.
const Format = store.Format

var (
	// ErrLocked is for a folder that another process holds.
	ErrLocked = errors.New("another process is using the data folder")
	// ErrFormat is for a folder that this version can't read.
	ErrFormat = errors.New("the data folder has an unknown format")
)

const (
	formatFile = "FORMAT"
	lockFile   = "LOCK"
	logDir     = "log"
	imagesDir  = "images"
	scratchDir = "incoming"
)

// folder is the store's place on the disk, locked.
type folder struct {
	dir  string
	lock *flock.Flock
}

func openFolder(dir string) (*folder, error) {
	if dir == "" {
		return nil, errors.New("the store needs a data folder")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = disk.MakeDir(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if err := f.checkLocked(f.lock.TryLock()); err != nil {
		return nil, err
	}
	if err := f.checkFormat(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// lockToRead keeps hosts out of a folder without writing to it.
func lockToRead(dir string) (*folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !Holds(dir) {
		return nil, fmt.Errorf("%s holds no sessions", dir)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))}
	// No host runs in a folder that has no lock file.
	if err := f.checkLocked(f.lock.TryRLock()); err != nil && !absent(err) {
		return nil, err
	}
	return f, nil
}

func (f *folder) checkLocked(locked bool, err error) error {
	if err != nil {
		return fmt.Errorf("locking the data folder: %w", err)
	}
	if !locked {
		return fmt.Errorf("%w %s; stop it, or choose another folder", ErrLocked, f.dir)
	}
	return nil
}

// checkFormat also holds the FORMAT file and the database against each other, so that
// a folder which has lost either is not taken for a new one.
func (f *folder) checkFormat() error {
	text, err := os.ReadFile(f.path(formatFile))
	if absent(err) {
		return f.checkUnused()
	}
	if err != nil {
		return err
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || format < 1 {
		return fmt.Errorf("%w: %w", ErrFormat, store.Damaged(f.path(formatFile), "holds no version number"))
	}
	if format > Format {
		return fmt.Errorf("%w: %s has format %d and this version reads up to %d; upgrade Troupe",
			ErrFormat, f.dir, format, Format)
	}
	manifest := files.ManifestPath(f.path(logDir))
	if _, err := os.Stat(manifest); absent(err) {
		return store.Damaged(manifest, "is missing")
	}
	return nil
}

func (f *folder) checkUnused() error {
	found, err := files.Survey(f.path(logDir))
	if err == nil && (found.Version > 0 || len(found.Damage) > 0) {
		return store.Damaged(f.path(formatFile), "is missing")
	}
	return err
}

// prepare makes what is missing. The inner folders are private even where the
// outer one, which may be the operator's, is not.
func (f *folder) prepare() error {
	if err := os.RemoveAll(f.path(imagesDir, scratchDir)); err != nil {
		return err
	}
	for _, dir := range []string{f.path(logDir), f.path(imagesDir), f.path(imagesDir, scratchDir)} {
		if err := errors.Join(disk.MakeDir(dir), os.Chmod(dir, 0o700)); err != nil {
			return err
		}
	}
	return nil
}

// markMade gives a new folder its FORMAT file, once the database exists and before it holds anything.
func (f *folder) markMade() error {
	if _, err := os.Stat(f.path(formatFile)); !absent(err) {
		return err
	}
	return f.write(f.path(formatFile), fmt.Appendln(nil, Format))
}

// markFormat closes the folder to earlier versions. On a full disk it leaves the
// folder to them, since they can still delete sessions and a migration can't.
func (f *folder) markFormat(full bool) error {
	current := fmt.Appendln(nil, Format)
	text, err := os.ReadFile(f.path(formatFile))
	switch {
	case err != nil || bytes.Equal(text, current):
		return err
	case full:
		return fmt.Errorf("%w, and migrating to format %d needs room; free some, or go on with the earlier version", store.ErrFull, Format)
	}
	return f.write(f.path(formatFile), current)
}

func (f *folder) path(names ...string) string {
	return filepath.Join(f.dir, filepath.Join(names...))
}

// imagePath hashes the id, so that no id can name another file.
func (f *folder) imagePath(id string) string {
	sum := sha256.Sum256([]byte(id))
	name := hex.EncodeToString(sum[:])
	return f.path(imagesDir, name[:2], name[2:])
}

func (f *folder) write(path string, data []byte) error {
	if err := disk.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return disk.WriteFile(path, f.path(imagesDir, scratchDir), data)
}

func (f *folder) close() error { return f.lock.Unlock() }

func absent(err error) bool { return errors.Is(err, os.ErrNotExist) }
