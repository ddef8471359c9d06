//go:build unix

package fair

import (
	"syscall"
	"time"
)

// processTime returns the CPU time that the process has used. gopsutil counts it in
// hundredths of a second, which is too coarse to pace by.
func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
