//go:build !linux

package agentproc

import "syscall"

// KillWithParent does nothing on this system.
func KillWithParent() *syscall.SysProcAttr { return nil }
