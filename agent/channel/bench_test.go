package channel

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// BenchmarkFlow moves events of 200 bytes from senders to one sink. An operation
// is one batch.
func BenchmarkFlow(b *testing.B) {
	for _, kind := range kinds {
		for _, load := range []struct{ batch, senders int }{{1, 64}, {100, 1}, {100, 8}} {
			b.Run(fmt.Sprintf("%s/%dx%d", kind, load.batch, load.senders), func(b *testing.B) {
				flow(b, open(b, kind, config.Properties{"capacity": "100000"}), load.batch, load.senders)
			})
		}
	}
}

func flow(b *testing.B, f *fixture, batch, senders int) {
	b.Helper()
	events, wake := slices.Repeat(sized(200), batch), make(chan struct{}, 1)
	size := component.SizeOf(events)
	c, err := f.NewConsumer(wake)
	require.NoError(b, err)
	b.ReportAllocs()
	b.ResetTimer()
	var sent atomic.Int64
	var wg sync.WaitGroup
	for range senders {
		wg.Go(func() {
			for sent.Add(1) <= int64(b.N) {
				assert.NoError(b, f.Reserve(b.Context(), size, f.KeepAlive()))
				assert.NoError(b, f.Put(b.Context(), events, size, nil))
			}
		})
	}
	for left := b.N * batch; left > 0; {
		taken, err := c.Take(100, math.MaxInt)
		require.NoError(b, err)
		require.NoError(b, c.Commit())
		left -= len(taken)
		if len(taken) == 0 {
			<-wake
		}
	}
	wg.Wait()
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "events/s")
}
