package procgroup

import "syscall"

// leaderAttr has the kernel kill the command when this process dies, which works
// even in an image that has no shell for the guard.
func leaderAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
