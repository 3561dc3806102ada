package agentproc

import "syscall"

// killWithParent keeps a test that panics or times out from leaving its agent running.
func killWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
