package seglog_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/seglog"
	"example.com/millrace/internal/seglog/fakedisk"
)

// A ledger is what the senders and the sink know, across power cuts.
type ledger struct {
	sent      atomic.Int64
	mu        sync.Mutex
	acked     []int
	delivered map[int]bool
}

func TestNoAcknowledgedEventIsLostInAPowerCut(t *testing.T) {
	total := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := onFakeDisk(t, seed, seglog.Options{SegmentSize: 200 + random.Int64N(1500)})
		book := &ledger{delivered: map[int]bool{}}
		for range 5 {
			book.runUntilPowerCut(r, random, seed%2 == 1)
		}
		counted := r.Status().Events
		r.damage = nil
		left := r.read()
		for _, damage := range r.damage {
			counted -= damage.Events
		}
		require.Len(t, left, int(counted), "seed %d", seed)
		for _, n := range left {
			book.delivered[n] = true
		}
		require.NotContains(t, book.delivered, -1, "seed %d delivered garbage", seed)
		for _, n := range book.acked {
			require.True(t, book.delivered[n], "seed %d lost event %d", seed, n)
		}
		total += len(book.acked)
		require.NoError(t, r.Close())
	}
	require.Greater(t, total, 10_000, "the cuts came too early to prove anything")
}

// runUntilPowerCut loads the log, cuts the power at a random operation, and opens
// what is left. On a flaky disk, one operation in twenty fails meanwhile.
func (book *ledger) runUntilPowerCut(r *rig, random *rand.Rand, flaky bool) {
	disk, lastOp, survival := r.disk, 1+random.IntN(300), []float64{0, 0.5, 0.9, 1}[random.IntN(4)]
	var mu sync.Mutex
	var cut atomic.Bool
	disk.Before(func(fakedisk.Op, string) error {
		runtime.Gosched()
		mu.Lock()
		defer mu.Unlock()
		lastOp--
		if lastOp == 0 {
			r.disk = disk.CutPower(survival)
			cut.Store(true)
		}
		if flaky && random.IntN(20) == 0 {
			return syscall.EIO
		}
		return nil
	})
	var wg sync.WaitGroup
	for size := 1; size <= 4; size++ {
		wg.Go(func() {
			for !cut.Load() {
				book.send(r.Log, size)
			}
		})
	}
	for range 2 {
		wg.Go(func() {
			for ; !cut.Load(); runtime.Gosched() {
				book.deliver(r.Log)
			}
		})
	}
	wg.Wait()
	_ = r.Close()
	r.open()
}

func (book *ledger) send(log *seglog.Log, size int) {
	end := int(book.sent.Add(int64(size)))
	if log.Append(numbered(end-size, end)) == nil {
		book.mu.Lock()
		defer book.mu.Unlock()
		book.acked = append(book.acked, between(end-size, end)...)
	}
}

// deliver commits a batch from its end, and now and then leaves an event open.
func (book *ledger) deliver(log *seglog.Log) {
	batch, _ := log.Read()
	for i, e := range slices.Backward(batch.Events) {
		book.mu.Lock()
		leave := (numberOf(e)+len(book.acked))%199 == 0
		book.delivered[numberOf(e)] = book.delivered[numberOf(e)] || !leave
		book.mu.Unlock()
		if !leave {
			_ = log.Commit(batch.First+uint64(i), 1)
		}
	}
}
