//go:build amd64 || arm64

package decode

import (
	"os"
	"os/exec"
	"syscall"

	seccomp "github.com/elastic/go-seccomp-bpf"
)

// allowedCalls is what the Go runtime and the C library need in order to compute and to
// use the pipes that are open. None of them opens a file or a socket, or starts a program.
var allowedCalls = []string{
	"read", "write", "close", "fstat", "exit", "exit_group", "restart_syscall",
	"brk", "mmap", "mremap", "munmap", "mprotect", "madvise", "membarrier",
	"clone", "clone3", "futex", "rseq", "set_robust_list", "getpid", "gettid", "sched_yield", "sched_getaffinity",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack",
	"epoll_create1", "epoll_ctl", "epoll_pwait", "eventfd2",
	"nanosleep", "clock_nanosleep", "clock_gettime", "gettimeofday", "getrandom",
}

// confine makes every other system call fail, in all threads and for good.
func confine() error {
	// If memory runs out, the kernel should end this process and spare the host. It is only advice.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	ownThreads := seccomp.NameWithConditions{
		Name:       "tgkill",
		Conditions: seccomp.ArgumentConditions{{Argument: 0, Operation: seccomp.Equal, Value: uint64(os.Getpid())}},
	}
	return seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true,
		Flag:       seccomp.FilterFlagTSync,
		Policy: seccomp.Policy{
			DefaultAction: seccomp.ActionErrno,
			Syscalls: []seccomp.SyscallGroup{
				{Action: seccomp.ActionAllow, Names: allowedCalls, NamesWithCondtions: []seccomp.NameWithConditions{ownThreads}},
			},
		},
	})
}

// ownBinary runs the binary that the host runs, even if an upgrade has replaced its file.
// The child dies with the host, and does not get the terminal's interrupts.
func ownBinary() (*exec.Cmd, error) {
	command := exec.Command("/proc/self/exe")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return command, nil
}
