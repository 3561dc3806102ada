package harness

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/millrace/agent/internal/background"
)

// WithSlowDisk returns a launcher whose agents wait for delay before each sync. The kernel
// pauses them through a seccomp filter, so their other system calls run at full speed.
func WithSlowDisk(launch Launcher, delay time.Duration) Launcher {
	return func(conf string) (Process, error) {
		p := &slowProcess{closed: make(chan struct{})}
		launched := make(chan error)
		go func() {
			// The filter belongs to this thread and its children. The thread ends with the goroutine.
			runtime.LockOSThread()
			listener, err := filterSyncs()
			if err != nil {
				launched <- fmt.Errorf("slowing the disk with seccomp: %w", err)
				return
			}
			defer func() { _ = unix.Close(listener) }() // nothing was written to it
			p.Process, err = launch(conf)
			launched <- err
			if err == nil {
				p.delaySyncs(listener, delay)
			}
		}()
		if err := <-launched; err != nil {
			return nil, err
		}
		return p, nil
	}
}

type slowProcess struct {
	Process
	closed chan struct{}
}

func (p *slowProcess) Close() {
	p.Process.Close()
	close(p.closed)
}

// filterSyncs returns a descriptor that is notified of each sync. See seccomp_unotify(2).
func filterSyncs() (listener int, err error) {
	const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Without the second flag, each of the Go runtime's signals would restart the delay.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// These are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id uint64
		_  [72]byte
	}
	response struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// delaySyncs lets each sync continue after delay, until the process is closed.
func (p *slowProcess) delaySyncs(listener int, delay time.Duration) {
	const pollMillis = 100
	var delayed sync.WaitGroup
	defer delayed.Wait()
	for !background.IsClosed(p.closed) {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, pollMillis)
		var paused notification
		if ready == 0 || err != nil || ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&paused)) != nil {
			continue // a signal interrupted the poll or the sync
		}
		delayed.Go(func() {
			time.Sleep(delay)
			resume := response{id: paused.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			for errors.Is(ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&resume)), unix.EINTR) {
				runtime.Gosched() // any other error means that the agent has exited
			}
		})
	}
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}
