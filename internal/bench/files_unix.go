//go:build unix

package bench

import (
	"math"

	"golang.org/x/sys/unix"
)

// fileLimit is the host's too: each Go program raises its own as far as it may.
func fileLimit() int {
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil {
		return math.MaxInt32
	}
	return int(min(files.Cur, math.MaxInt32))
}
