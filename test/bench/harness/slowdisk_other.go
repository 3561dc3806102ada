//go:build !linux

package harness

import (
	"fmt"
	"time"
)

// WithSlowDisk returns a launcher that fails, because it would need Linux.
func WithSlowDisk(Launcher, time.Duration) Launcher {
	return func(string) (Process, error) { return nil, fmt.Errorf("%w: a slow disk needs Linux", ErrSkipped) }
}
