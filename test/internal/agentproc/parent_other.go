//go:build !linux

package agentproc

import "syscall"

func killWithParent() *syscall.SysProcAttr { return nil }
