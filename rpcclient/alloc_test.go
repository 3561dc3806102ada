//go:build !race

// Under the race detector sync.Pool drops items at random.

package rpcclient_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// answerAvroWithoutAllocating stands in for a server, whose allocations would
// count against the client.
func answerAvroWithoutAllocating(c net.Conn) {
	call := make([]byte, 64<<10)
	answer := []byte{0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0}
	for {
		if _, err := io.ReadFull(c, call[:12]); err != nil {
			return
		}
		copy(answer, call[:4])
		for left := int(binary.BigEndian.Uint32(call[8:])); left > 0; left -= len(call) {
			_, _ = io.ReadFull(c, call[:min(left, len(call))])
		}
		_, _ = c.Write(answer)
		answer = answer[:15] // no handshake from now on
		answer[11] = 3
	}
}

func TestASteadyClientAllocatesNothing(t *testing.T) {
	e := event.New(make([]byte, 200), map[string]string{"host": "web-1", "level": "info"})
	batch := numbered(250)
	for i := range batch {
		batch[i].Headers.Set("host", string(batch[i].Body))
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for _, kind := range []props{{}, failover, balanced, merge(byKey, props{"hash-header": "host"})} {
		a, b := rawServer(t, answerAvroWithoutAllocating), rawServer(t, answerAvroWithoutAllocating)
		client := (&rig{T: t}).client(merge(kind, props{"hosts": a["hosts"] + " " + b["hosts"]}))
		var failure error
		allocations := testing.AllocsPerRun(2000, func() {
			if err := client.Append(ctx, e); err != nil {
				failure = err
			}
			if err := client.AppendBatch(ctx, batch); err != nil {
				failure = err
			}
		})
		require.NoError(t, failure)
		require.Zero(t, allocations)
	}
}

func TestHugeEventsShareOneCopyAcrossHostsAndHandshakes(t *testing.T) {
	const size = 15_000_000
	e := event.Event{Body: make([]byte, size)}
	a, b := rawServer(t, answerAvroWithoutAllocating), rawServer(t, answerAvroWithoutAllocating)
	client := (&rig{T: t}).client(merge(balanced, props{"hosts": a["hosts"] + " " + b["hosts"]}))
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would take the idle buffer
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 4 {
		require.NoError(t, client.Append(t.Context(), e))
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size*3/2))
}

// BenchmarkAppendBatch shows what each way of choosing among three hosts costs.
func BenchmarkAppendBatch(b *testing.B) {
	for name, kind := range map[string]props{"failover": failover, "balanced": balanced, "by key": byKey} {
		b.Run(name, func(b *testing.B) {
			var hosts string
			for range 3 {
				hosts += " " + rawServer(b, answerAvroWithoutAllocating)["hosts"]
			}
			client, err := rpcclient.New(merge(kind, props{"hosts": hosts}))
			require.NoError(b, err)
			defer client.Close()
			batch := mixed(100, 100)
			b.ReportAllocs()
			for b.Loop() {
				if err := client.AppendBatch(b.Context(), batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
