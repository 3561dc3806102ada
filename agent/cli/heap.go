package cli

import (
	"os"
	"runtime"
)

// heapHeadroom is the garbage that may gather between collections, on top of
// what the collector allows for the live heap.
const heapHeadroom = 24 << 20

// reduceGCFrequency makes the collector run less often until restore is called,
// unless the user has tuned it. An agent that keeps up holds almost nothing, so
// by default it would collect after every 4 MB of events, which costs a third of
// its speed.
func reduceGCFrequency() (restore func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// The collector counts this as live. Never touched, it takes no real memory.
	// Raising GOGC instead would multiply a full channel's memory too.
	ballast := make([]byte, heapHeadroom)
	return func() { runtime.KeepAlive(ballast) }
}
