package procgroup

import (
	"errors"
	"fmt"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// members are a job object, which Windows kills when its last handle is closed.
type members struct{ job windows.Handle }

func (m *members) start(cmd *exec.Cmd) (err error) {
	m.job, err = windows.CreateJobObject(nil, nil)
	if err != nil {
		return fmt.Errorf("create a job object: %w", err)
	}
	if err := cmd.Start(); err != nil {
		m.release()
		return err
	}
	// A command that has exited already cannot join, and has no need to.
	if err := m.adopt(cmd); err != nil && cmd.Process.Kill() == nil {
		m.release()
		return errors.Join(fmt.Errorf("put the command in a job object: %w", err), cmd.Wait())
	}
	return nil
}

// adopt misses any child that the command has started in its first instant.
func (m *members) adopt(cmd *exec.Cmd) (err error) {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(m.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	noHandle := cmd.Process.WithHandle(func(process uintptr) {
		err = windows.AssignProcessToJobObject(m.job, windows.Handle(process))
	})
	return errors.Join(noHandle, err)
}

// terminate kills, because Windows has no equivalent of SIGTERM.
func (m *members) terminate() { m.kill() }

func (m *members) kill() {
	_ = windows.TerminateJobObject(m.job, 1) // a failure shows as a command that has not exited
}

// gone need not look: terminate has killed them all.
func (m *members) gone() bool { return true }

func (m *members) release() {
	_ = windows.CloseHandle(m.job) // it fails only for a handle that is not one
}
