//go:build unix

package fdbudget

import "syscall"

// usualLimit is assumed if the limit cannot be read.
const usualLimit = 1024

// openFileLimit returns the soft limit, which Go has raised to the hard one.
func openFileLimit() uint64 {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return usualLimit
	}
	return uint64(limit.Cur) //nolint:unconvert // Cur's type varies by system
}
