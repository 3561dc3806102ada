//go:build soak && linux

package soak

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A resource is something that could leak. Growth up to tolerance is noise.
type resource struct {
	name      string
	tolerance float64
}

var (
	heap        = resource{"heap, MB", 16}
	resident    = resource{"resident memory, MB", 24}
	goroutines  = resource{"goroutines", 8}
	descriptors = resource{"descriptors", 8}
	disk        = resource{"disk, MB", 24}
)

// usage is the samples of one process, in order.
type usage map[resource][]float64

func (u usage) add(r resource, value float64) { u[r] = append(u[r], value) }

// quartiles returns the lower quartiles of the second and of the last quarter of
// the run. A backlog raises the peaks, but only a leak raises the troughs.
func (u usage) quartiles(r resource) (early, late float64) {
	quarter := len(u[r]) / 4
	low := func(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[quarter/4] }
	return low(u[r][quarter : 2*quarter]), low(u[r][len(u[r])-quarter:])
}

func (u usage) sampleAgent(ctx context.Context, n *node) error {
	page, err := n.agent.Fetch(ctx, "/metrics?format=prometheus")
	if err != nil {
		return err
	}
	for _, m := range []struct {
		resource
		metric string
		unit   float64
	}{
		{heap, "go_memstats_heap_alloc_bytes", 1e6}, {resident, "process_resident_memory_bytes", 1e6},
		{goroutines, "go_goroutines", 1}, {descriptors, "process_open_fds", 1},
	} {
		match := regexp.MustCompile(`(?m)^` + m.metric + ` (\S+)$`).FindSubmatch(page)
		if match == nil {
			return fmt.Errorf("%s does not export %s", n.name, m.metric)
		}
		value, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			return err
		}
		u.add(m.resource, value/m.unit)
	}
	var fs syscall.Statfs_t
	err = syscall.Statfs(n.disk(), &fs)
	u.add(disk, float64(fs.Blocks-fs.Bfree)*float64(fs.Bsize)/1e6)
	return err
}

func (u usage) sampleSelf() error {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, err := os.ReadDir("/proc/self/fd")
	u.add(heap, float64(memory.HeapAlloc)/1e6)
	u.add(goroutines, float64(runtime.NumGoroutine()))
	u.add(descriptors, float64(len(open)))
	return err
}

func TestQuartilesTellALeakFromABacklog(t *testing.T) {
	u := usage{}
	for i := range 400 {
		u.add(goroutines, float64(i))
		u.add(disk, float64(10+i*(i%2)))
	}
	early, late := u.quartiles(goroutines)
	require.Greater(t, late, early+goroutines.tolerance)
	early, late = u.quartiles(disk)
	require.InDelta(t, early, late, 0)
}
