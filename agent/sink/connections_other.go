//go:build !linux

package sink

import "time"

// SendIdleTime is known only on Linux.
func (*countedConn) SendIdleTime() (idle time.Duration, known bool) { return 0, false }
