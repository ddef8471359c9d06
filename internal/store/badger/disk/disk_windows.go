package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"

	"troupe/internal/store"
)

// SyncDir does nothing: Windows has no sync for a folder, and NTFS journals names.
func SyncDir(string) error { return nil }

func free(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var available uint64
	if err := windows.GetDiskFreeSpaceEx(name, &available, nil, nil); err != nil {
		return 0, &os.PathError{Op: "GetDiskFreeSpaceEx", Path: dir, Err: err}
	}
	return int64(available), nil
}

// Files on Windows are not sparse unless asked to be.
func allocated(info os.FileInfo) int64 { return info.Size() }

func allocate(file *os.File, size int64) error { return file.Truncate(size) }

func explain(err error) error {
	if errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) {
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return err
}
