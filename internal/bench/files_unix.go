//go:build unix

package bench

import (
	"math"

	"golang.org/x/sys/unix"
)

// fileLimit returns this process's limit on open files. The host has the same, since
// each Go program raises its limit to the maximum.
func fileLimit() int {
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil {
		return math.MaxInt32
	}
	return int(min(files.Cur, math.MaxInt32))
}
