package agentproc

import "syscall"

// KillWithParent keeps a test that panics or times out from leaving a child process running.
func KillWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
