// Package membudget sizes the agent's buffers for the memory that the process may use.
package membudget

import "runtime/debug"

// Share returns usual, or one part in parts of Go's memory limit if that is less. The
// limit comes from GOMEMLIMIT or [debug.SetMemoryLimit].
func Share(usual, parts int) int {
	return int(min(int64(usual), debug.SetMemoryLimit(-1)/int64(parts)))
}
