//go:build soak && linux

package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
)

var (
	duration = flag.Duration("duration", 30*time.Minute, "how long the load and the faults last")
	rate     = flag.Int("rate", 200, "lines a second from each of the six senders")
	seed     = flag.Uint64("seed", 1, "chooses the faults")
)

// Each tier has an agent that is killed, and one that lives through the whole run
// so that a leak can show. Each edge agent has a producer, a tailed file and pods of its own.
func TestSoak(t *testing.T) {
	begin := time.Now()
	d := startDestinations(t)
	hubA := newNode(t, "hub-a", "127.0.0.2", secondTier(d))
	hubB := newNode(t, "hub-b", "127.0.0.3", secondTier(d))
	edgeA := newNode(t, "edge-a", "127.0.0.4", firstTier(hubA.addr(), hubB.addr()))
	edgeB := newNode(t, "edge-b", "127.0.0.5", firstTier(hubB.addr(), hubA.addr()))
	nodes := []*node{edgeA, edgeB, hubA, hubB}
	for _, n := range nodes {
		require.NoError(t, n.start(t.Context()))
	}
	t.Logf("started in %.0f s", time.Since(begin).Seconds())

	sent := runLoad(t, edgeA, edgeB, hubA, hubB)
	total := 0
	for _, lines := range sent {
		total += lines
	}
	require.Positive(t, total)
	begin = time.Now()
	assert.NoError(t, awaitDelivery(t.Context(), d, total, nodes))
	t.Logf("%d lines sent, and the last delivered %.0f s later", total, time.Since(begin).Seconds())
	for _, n := range nodes {
		assert.NoError(t, n.agent.Stop(t.Context()))
	}

	var readers sync.WaitGroup
	for name, read := range map[string]func(context.Context, *ledger) error{"S3": d.readS3, "OpenSearch": d.readOpenSearch, "Kafka": d.readKafka} {
		readers.Go(func() {
			l := newLedger(sent)
			assert.NoError(t, read(t.Context(), l), name)
			assert.NoError(t, l.verify(), "%s, seed %d", name, *seed)
			t.Logf("%s: %d lines, %d duplicates", name, l.lines, l.duplicates)
		})
	}
	readers.Wait()
	for _, n := range nodes {
		if log := n.agent.Log(); t.Failed() {
			t.Logf("the last log lines of %s:\n%s", n.name, log[max(0, len(log)-4000):])
		}
	}
}

// runLoad sends lines for as long as faults are injected, and returns how many each stream has.
func runLoad(t *testing.T, edgeA, edgeB, hubA, hubB *node) map[stream]int {
	t.Helper()
	faulting, stopFaults := context.WithTimeout(t.Context(), *duration)
	defer stopFaults()
	loading, stopLoad := context.WithCancel(t.Context())
	var (
		injectors, workers sync.WaitGroup
		mu                 sync.Mutex // guards sent
		sent               = map[stream]int{}
	)
	check := func(err error) {
		if !assert.NoError(t, err) {
			stopFaults()
		}
	}
	record := func(lines map[stream]int, err error) {
		check(err)
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(sent, lines)
	}
	producerA, producerB := startProducer(t, "producer-a", edgeA, edgeB), startProducer(t, "producer-b", edgeB, edgeA)
	for _, edge := range []*node{edgeA, edgeB} {
		workers.Go(func() { record(writeFiles(loading, edge.name+"-file", edge.logs())) })
		workers.Go(func() { record(runPods(loading, edge.name+"-pod", edge.pods())) })
	}
	workers.Go(func() {
		check(watch(loading, t, map[string]sampler{
			edgeB.name: edgeB.sample, hubB.name: hubB.sample, producerA.name: producerA.sample, producerB.name: producerB.sample,
		}))
	})
	injectors.Go(func() { check(injectFaults(faulting, t, 0, edgeA, edgeB)) })
	injectors.Go(func() { check(injectFaults(faulting, t, 1, hubA, hubB)) })
	injectors.Wait()
	stopLoad()
	workers.Wait()
	record(producerA.stop())
	record(producerB.stop())
	return sent
}

// awaitDelivery returns once the agents have nothing left to deliver. A full index shows that
// the sources have read every line. The nodes must be in the order of the flow.
func awaitDelivery(ctx context.Context, d *destinations, lines int, nodes []*node) error {
	const limit = 3 * time.Minute
	var indexed int
	err := agentproc.PollFor(ctx, limit, func() (done bool, err error) {
		time.Sleep(250 * time.Millisecond) // each refresh makes a segment
		indexed, err = d.indexed()
		return indexed >= lines, err
	})
	if err != nil {
		return fmt.Errorf("%d of %d lines are indexed: %w", indexed, lines, err)
	}
	for _, n := range nodes {
		err := agentproc.PollFor(ctx, limit, func() (bool, error) {
			held, err := n.held(ctx)
			return held == 0, err
		})
		if err != nil {
			return fmt.Errorf("waiting for the channels of %s to empty: %w", n.name, err)
		}
	}
	return nil
}
