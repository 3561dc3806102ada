//go:build !linux

package connections

import "time"

// SendIdleTime is known only on Linux.
func (*Conn) SendIdleTime() (idle time.Duration, known bool) { return 0, false }
