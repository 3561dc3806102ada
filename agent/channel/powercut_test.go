package channel

import (
	"context"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog/fakedisk"
)

// A debt is the events that were acknowledged, and that no sink has committed.
type debt struct {
	mu               sync.Mutex
	sent             map[string]event.Event // by body
	acked, committed map[string]bool
}

func TestTheFileChannelHasAllThatItOwesAfterEachPowerCut(t *testing.T) {
	synctest.Test(t, cutPowerRepeatedly)
}

func cutPowerRepeatedly(t *testing.T) {
	t.Helper()
	var owed, recycled int
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := prepare(t, "file", config.Properties{"maxFileSize": "600"})
		f.disk = fakedisk.New(seed)
		f.restart()
		d := &debt{sent: map[string]event.Event{}, acked: map[string]bool{}, committed: map[string]bool{}}
		// A drained segment leaves a spare, for the load to write over.
		require.NoError(t, f.offer(d.next(20)))
		require.NoError(t, f.offer(d.next(20)))
		f.drain()
		synctest.Wait()
		for cut := range 4 {
			recycled += d.loadUntilPowerCut(f, 1+random.IntN(300), random.Float64())
			c, found := f.consumer(), map[string]bool{}
			for _, e := range f.take(c, math.MaxInt) {
				require.Equal(t, d.sent[string(e.Body)], e, "seed %d, cut %d", seed, cut)
				found[string(e.Body)] = true
			}
			c.Close()
			for body := range d.acked {
				if !d.committed[body] {
					require.True(t, found[body], "seed %d, cut %d lost %s", seed, cut, body)
					owed++
				}
			}
		}
		require.NoError(t, f.Close(context.Background()))
	}
	require.Greater(t, owed, 500, "too little was at stake to prove anything")
	require.Positive(t, recycled, "no segment was written over")
}

// loadUntilPowerCut restarts f on what its disk keeps of ops operations, and
// returns how many segments were written over.
func (d *debt) loadUntilPowerCut(f *fixture, ops int, survival float64) int {
	disk, after := f.disk.(*fakedisk.Disk), make(chan *fakedisk.Disk, 1)
	var done, recycled atomic.Int64
	disk.Before(func(op fakedisk.Op, path string) error {
		runtime.Gosched()
		if op == fakedisk.Rename && filepath.Base(path) == "spare" {
			recycled.Add(1)
		}
		if done.Add(1) == int64(ops) {
			after <- disk.CutPower(survival)
		}
		return nil
	})
	var wg sync.WaitGroup
	for size := 1; size <= 3; size++ {
		wg.Go(func() {
			for len(after) == 0 {
				if events := d.next(size); f.offer(slices.Clone(events)) == nil {
					d.mark(d.acked, events)
				}
			}
		})
	}
	for range 2 {
		c := f.consumer()
		wg.Go(func() { d.deliver(f, c, after) })
	}
	wg.Wait()
	_ = f.Close(context.Background()) // it fails, with the power off
	f.disk = <-after
	f.restart()
	return int(recycled.Load())
}

// deliver acts as a sink until the power is cut.
func (d *debt) deliver(f *fixture, c component.Consumer, cut <-chan *fakedisk.Disk) {
	for turn := 1; len(cut) == 0; turn++ {
		runtime.Gosched()
		if f.Fill().Events < 30 {
			continue // the newest events are the ones at risk, so they stay owed
		}
		events, _ := c.Take(4, math.MaxInt)
		runtime.Gosched()
		if turn%4 == 0 {
			c.Rollback()
		} else {
			d.mark(d.committed, events)
			_ = c.Commit()
		}
	}
}

func (d *debt) next(count int) []event.Event {
	d.mu.Lock()
	defer d.mu.Unlock()
	events := numbered(len(d.sent), len(d.sent)+count)
	for _, e := range events {
		d.sent[string(e.Body)] = e
	}
	return events
}

func (d *debt) mark(set map[string]bool, events []event.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range events {
		set[string(e.Body)] = true
	}
}
