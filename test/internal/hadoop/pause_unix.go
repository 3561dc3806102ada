//go:build unix

package hadoop

import "syscall"

// Pause stops every node, as a long garbage collection would, until resume is called.
// Connections stay open, and what clients send waits in the sockets.
func (c *Cluster) Pause() (resume func() error, err error) {
	resume = func() error { return c.process.Signal(syscall.SIGCONT) }
	return resume, c.process.Signal(syscall.SIGSTOP)
}
