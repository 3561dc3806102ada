//go:build unix

package plan

import (
	"os/exec"
	"syscall"
)

// runInGroup runs cmd in a process group of its own, and leaves none of it behind.
func runInGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if the group is already empty
	return err
}
