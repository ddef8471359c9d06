// Package disk is what the embedded store needs of a file system: files that
// are whole or absent after a power cut, and a reserve of space.
package disk

import (
	"errors"
	"os"
	"path/filepath"
)

// MakeDir makes a folder that only its owner can enter, with any missing
// parents, and syncs each new entry. It leaves an existing folder as it is.
func MakeDir(dir string) error {
	err := os.Mkdir(dir, 0o700)
	if parent := filepath.Dir(dir); errors.Is(err, os.ErrNotExist) && parent != dir {
		if err := MakeDir(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o700)
	}
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}

// WriteFile replaces the file at path in one step, and syncs it. The bytes go
// through a file in scratch, a folder on the same file system.
func WriteFile(path, scratch string, data []byte) error {
	file, err := os.CreateTemp(scratch, "")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(explain(err), os.Remove(file.Name()))
	}
	return SyncDir(filepath.Dir(path))
}

// Used returns the space that the files directly in dir really take, which for
// a sparse file is less than its size.
func Used(dir string) int64 {
	entries, _ := os.ReadDir(dir)
	var used int64
	for _, entry := range entries {
		// A file may be gone by now.
		if info, err := entry.Info(); err == nil {
			used += allocated(info)
		}
	}
	return used
}
