package bench

import (
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func usageOf(pid int) (Usage, error) {
	// This is the clock that clock_getcpuclockid(3) names. It counts nanoseconds,
	// where /proc counts hundredths of a second.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		return Usage{}, err
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, err
	}
	status, err := process.NewStatus()
	return Usage{CPU: time.Duration(cpu.Nano()), Resident: status.VmRSS, Private: status.RssAnon, Peak: status.VmHWM}, err
}
