package cli

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"example.com/millrace/agent/internal/membudget"
)

const (
	// heapHeadroom is the garbage that may gather between collections, on top of
	// what the collector allows for the live heap.
	heapHeadroom = 24 << 20
	// programSize is about what the program's code takes, which Go's limit does not count.
	programSize = 24 << 20
)

// limitMemory sets Go's memory limit for a process that may use limit bytes, until restore
// is called. With a limit of 0 it leaves GOMEMLIMIT in force, or else takes the container's.
func limitMemory(limit int64, log *slog.Logger) (restore func()) {
	if limit == 0 && os.Getenv("GOMEMLIMIT") == "" {
		if found, err := memlimit.FromCgroup(); err == nil { // it fails if there is no limit
			limit = int64(found)
		}
	}
	if limit == 0 {
		return func() {}
	}
	// Go's limit is a target, which the heap overshoots during a collection.
	forGo := max(limit-limit/8-programSize, limit/2)
	log.Info("sizing buffers for the memory limit", "limit", limit, "GOMEMLIMIT", forGo)
	before := debug.SetMemoryLimit(forGo)
	return func() { debug.SetMemoryLimit(before) }
}

// reduceGCFrequency makes the collector run less often until restore is called,
// unless the user has tuned it. An agent that keeps up holds almost nothing, so
// by default it would collect after every 4 MB of events, which costs a third of
// its speed.
func reduceGCFrequency() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	// The collector counts this as live. Never touched, it takes no real memory.
	// Raising GOGC instead would multiply a full channel's memory too.
	ballast := make([]byte, membudget.Share(heapHeadroom, 8))
	return func() { runtime.KeepAlive(ballast) }
}
