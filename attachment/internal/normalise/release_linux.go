package normalise

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// releasePages gives the whole pages within pix back to the system. They stay
// valid memory, and read as zeros from then on.
func releasePages(pix []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(pix))) % uintptr(page))
	if size := (len(pix) - skip) / page * page; size > 0 {
		// If this fails, the pages only stay until the collector frees them.
		_ = unix.Madvise(pix[skip:skip+size], unix.MADV_DONTNEED)
	}
}
