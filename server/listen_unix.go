//go:build unix

package server

import "golang.org/x/sys/unix"

// withinFileLimit leaves half of the process's files to the store and the models.
func withinFileLimit(connections int) int {
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil || files.Cur/2 > 1<<30 {
		return connections
	}
	return min(connections, int(files.Cur/2))
}
