//go:build !linux

package bench

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func usageOf(pid int) (Usage, error) {
	p := &process.Process{Pid: int32(pid)}
	times, err := p.Times()
	if err != nil {
		return Usage{}, err
	}
	memory, err := p.MemoryInfo()
	if err != nil {
		return Usage{}, err
	}
	cpu := time.Duration((times.User + times.System) * float64(time.Second))
	return Usage{CPU: cpu, Resident: memory.RSS, Private: memory.RSS, Peak: memory.RSS}, nil
}
