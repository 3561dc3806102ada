//go:build soak && linux

package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/testserver"
)

var (
	duration = flag.Duration("duration", 30*time.Minute, "how long the load and the faults last")
	rate     = flag.Int64("rate", 2500, "lines a second from each of the four senders")
	seed     = flag.Uint64("seed", 1, "chooses the faults")
)

// Each tier has an agent that is killed, and one that lives through the whole run
// so that a leak can show. Each edge agent has a producer and a tailed file of its own.
func TestSoak(t *testing.T) {
	binary, err := agentproc.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	var arrivals ledger
	for _, name := range []string{"producer-a", "producer-b", "file-a", "file-b"} {
		arrivals.add(name)
	}
	end := testserver.New(t, testserver.WithHandler(&arrivals), testserver.WithLogger(quiet))
	hubA := newNode(t, binary, "hub-a", "127.0.0.2", end.Addr())
	hubB := newNode(t, binary, "hub-b", "127.0.0.3", end.Addr())
	edgeA := newNode(t, binary, "edge-a", "127.0.0.4", hubA.addr(), hubB.addr())
	edgeB := newNode(t, binary, "edge-b", "127.0.0.5", hubB.addr(), hubA.addr())
	edgeA.tails, edgeB.tails = true, true
	nodes := []*node{hubA, hubB, edgeA, edgeB}
	for _, n := range nodes {
		require.NoError(t, n.start(t.Context()))
	}

	ctx, cancel := context.WithTimeout(t.Context(), *duration)
	defer cancel()
	var workers sync.WaitGroup
	work := func(job func() error) {
		workers.Go(func() {
			if !assert.NoError(t, job()) {
				cancel()
			}
		})
	}
	work(func() error { return produce(ctx, arrivals.streams["producer-a"], edgeA, edgeB) })
	work(func() error { return produce(ctx, arrivals.streams["producer-b"], edgeB, edgeA) })
	for name, edge := range map[string]*node{"file-a": edgeA, "file-b": edgeB} {
		writer := &logWriter{dir: edge.logs(), stream: arrivals.streams[name]}
		work(func() error { return pace(ctx, writer.write) })
	}
	work(func() error { return injectFaults(ctx, t, 0, edgeA, edgeB) })
	work(func() error { return injectFaults(ctx, t, 1, hubA, hubB) })
	work(func() error { return watch(ctx, t, edgeB, hubB) })
	workers.Wait()

	// verify names what is still missing when the wait ends.
	_ = agentproc.Poll(t.Context(), func() (bool, error) { return arrivals.verify() == nil, nil })
	assert.NoError(t, arrivals.verify(), "seed %d", *seed)
	for _, name := range slices.Sorted(maps.Keys(arrivals.streams)) {
		contiguous, duplicates := arrivals.streams[name].progress()
		assert.Positive(t, contiguous)
		t.Logf("%s: %d sent, %d arrived, %d duplicates", name, arrivals.streams[name].sent.Load(), contiguous, duplicates)
	}
	for _, n := range nodes {
		assert.NoError(t, n.agent.Stop(t.Context()))
		if log := n.agent.Log(); t.Failed() {
			t.Logf("the last log lines of %s:\n%s", n.name, log[max(0, len(log)-4000):])
		}
	}
}

// injectFaults injects every fault into one tier, over and over in a shuffled order.
func injectFaults(ctx context.Context, t *testing.T, tier uint64, killable, longLived *node) error {
	t.Helper()
	random := rand.New(rand.NewPCG(*seed, tier))
	randomPause := func() time.Duration { return time.Second + time.Duration(random.Int64N(int64(3*time.Second))) }
	done := map[string]int{}
	defer func() { t.Logf("%s and %s: %v", killable.name, longLived.name, done) }()
	for {
		for _, i := range random.Perm(2 * len(faults)) {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(2 * randomPause()):
			}
			f, n := faults[i/2], killable
			if i%2 == 1 && !f.endsProcess {
				n = longLived
			}
			if err := f.inject(n, t.Context(), randomPause()); err != nil {
				return fmt.Errorf("%s of %s: %w", f.name, n.name, err)
			}
			done[f.name]++
		}
	}
}

// watch samples the long-lived processes, and fails if any resource has grown.
func watch(ctx context.Context, t *testing.T, edge, hub *node) error {
	t.Helper()
	const self = "producers"
	all := map[string]usage{self: {}, edge.name: {}, hub.name: {}}
	for ticks := time.Tick(*duration / 400); ctx.Err() == nil; <-ticks {
		for _, n := range []*node{edge, hub} {
			if err := all[n.name].sampleAgent(t.Context(), n); err != nil {
				return err
			}
		}
		if err := all[self].sampleSelf(); err != nil {
			return err
		}
	}
	var grown []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, r := range []resource{heap, resident, goroutines, descriptors, disk} {
			if len(all[name][r]) < 4 {
				continue
			}
			early, late := all[name].quartiles(r)
			line := fmt.Sprintf("%s, %s: %.0f early, %.0f late, %.0f at most", name, r.name, early, late, slices.Max(all[name][r]))
			t.Log(line)
			if late > early+r.tolerance {
				grown = append(grown, line)
			}
		}
	}
	if len(grown) > 0 {
		return fmt.Errorf("resource usage has grown:\n%s", strings.Join(grown, "\n"))
	}
	return nil
}
