package procgroup

import (
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// leaderAttr has the kernel kill the command when this process dies, which works
// even in an image that has no shell for the guard.
func leaderAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

var adoption struct {
	sync.Mutex
	users  int
	before int32 // the process's own setting
}

// adoptOrphans makes this process the parent of its orphaned descendants until
// stop is called, because a container's init may reap them late or never.
// It is temporary, since nothing here reaps the orphans of other groups. If the
// kernel refuses, they go to init as usual.
func adoptOrphans() (stop func()) {
	adoption.Lock()
	defer adoption.Unlock()
	adoption.users++
	if adoption.users == 1 {
		_ = unix.Prctl(unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&adoption.before)), 0, 0, 0)
		_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	return func() {
		adoption.Lock()
		defer adoption.Unlock()
		adoption.users--
		if adoption.users == 0 {
			_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, uintptr(adoption.before), 0, 0, 0)
		}
	}
}
