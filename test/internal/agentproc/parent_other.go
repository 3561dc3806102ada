//go:build !linux

package agentproc

import "syscall"

func endWithParent() *syscall.SysProcAttr { return nil }
