//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A resource is something that could leak. Growth up to tolerance is noise.
type resource struct {
	name      string
	tolerance float64
}

var (
	heap        = resource{"heap, MB", 16}
	liveHeap    = resource{"live heap, kB", 250}
	resident    = resource{"resident memory, MB", 24}
	goroutines  = resource{"goroutines", 8}
	descriptors = resource{"descriptors", 8}
	disk        = resource{"disk, MB", 24}
)

// warmUp is how long heaps, and the numbers of pods and rotated files, take to level off.
// Growth is checked only in a run whose first quarter is at least this long.
const warmUp = 2 * time.Minute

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

func (n *node) sample(ctx context.Context, u usage) error {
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

// A sampler adds what one process uses now to u.
type sampler func(ctx context.Context, u usage) error

// watch samples processes until ctx ends, and fails if any resource has grown.
func watch(ctx context.Context, t *testing.T, processes map[string]sampler) error {
	t.Helper()
	all := map[string]usage{}
	for name := range processes {
		all[name] = usage{}
	}
	for ticks := time.Tick(max(*duration/400, 250*time.Millisecond)); ctx.Err() == nil; <-ticks {
		for name, sample := range processes {
			if err := sample(t.Context(), all[name]); err != nil {
				return fmt.Errorf("sampling %s: %w", name, err)
			}
		}
	}
	var grown []error
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, r := range []resource{heap, liveHeap, resident, goroutines, descriptors, disk} {
			if len(all[name][r]) < 4 {
				continue
			}
			early, late := all[name].quartiles(r)
			t.Logf("%s, %s: %.0f early, %.0f late, %.0f at most", name, r.name, early, late, slices.Max(all[name][r]))
			if *duration/4 >= warmUp && late > early+r.tolerance {
				grown = append(grown, fmt.Errorf("%s has grown: %s", name, r.name))
			}
		}
	}
	return errors.Join(grown...)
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
