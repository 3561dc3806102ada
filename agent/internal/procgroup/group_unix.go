//go:build unix

package procgroup

import (
	"errors"
	"os/exec"
	"syscall"
)

// guardScript kills its own group at the end of its input, which comes when
// this process dies, however that happens.
const guardScript = `trap '' HUP INT TERM; read -r line; kill -s KILL 0`

// members are a process group, which the command leads.
type members struct {
	id    int
	guard *exec.Cmd // nil on a system with no shell

	release func() // set by terminate
}

func (m *members) start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = leaderAttr()
	if err := cmd.Start(); err != nil {
		return err
	}
	m.id = cmd.Process.Pid
	m.guard = startGuard(m.id)
	return nil
}

// startGuard runs guardScript in the group. Since the guard outlives the command, it also
// keeps the group's id from being reused by another process before it is signalled.
func startGuard(group int) *exec.Cmd {
	guard := exec.Command("/bin/sh", "-c", guardScript, "millrace-guard")
	guard.Env = []string{}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	// guard holds the pipe open until it is waited for.
	if _, err := guard.StdinPipe(); err != nil || guard.Start() != nil {
		return nil
	}
	return guard
}

func (m *members) terminate() {
	m.release = adoptOrphans()
	m.signal(syscall.SIGTERM)
	if m.guard != nil {
		// The group would never be empty with the guard in it.
		_ = m.guard.Process.Kill() // it may be dead already
		_ = m.guard.Wait()         // its error is just the kill
	}
}

func (m *members) kill() { m.signal(syscall.SIGKILL) }

func (m *members) signal(sig syscall.Signal) {
	_ = syscall.Kill(-m.id, sig) // End notices if the group survives
}

// gone must not be called before the command has been waited for, since it would
// take the exit status.
func (m *members) gone() bool {
	// Nobody else reaps the orphans that this process has adopted.
	for {
		if pid, _ := syscall.Wait4(-m.id, nil, syscall.WNOHANG, nil); pid <= 0 {
			return errors.Is(syscall.Kill(-m.id, 0), syscall.ESRCH)
		}
	}
}
